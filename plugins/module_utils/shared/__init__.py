"""Paths, types and rules that the controller and the hosts share. No I/O."""
