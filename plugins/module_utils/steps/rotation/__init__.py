"""What a rotation of keys does on a master, beside the rollout."""
