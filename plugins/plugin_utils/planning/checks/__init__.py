"""What speaks against a plan, found before any change."""
