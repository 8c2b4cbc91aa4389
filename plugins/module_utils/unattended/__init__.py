"""What systemd runs on the hosts, with no controller. Each agent has a function `main`, which takes its job."""
