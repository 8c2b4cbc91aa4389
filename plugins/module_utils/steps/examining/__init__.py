"""What `status` and `doctor` try on a host. Nothing here changes it, and all but `cluster` works with the API down."""
