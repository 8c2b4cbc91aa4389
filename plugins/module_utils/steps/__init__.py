"""What the modules do."""
