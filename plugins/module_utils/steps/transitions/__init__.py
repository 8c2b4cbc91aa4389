"""Changes to a live cluster that take more than one turn of each master."""
