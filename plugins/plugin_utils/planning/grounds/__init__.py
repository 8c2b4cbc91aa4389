"""What the cluster must show before a step that destroys. Each check gives the reasons against it."""
