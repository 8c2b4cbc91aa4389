"""containerd and CRI-O."""
