"""Problems, changes, and files as data."""
