"""I/O on the controller: downloads, bundles, helm, skopeo and backup files."""
