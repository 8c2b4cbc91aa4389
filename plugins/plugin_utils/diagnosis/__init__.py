"""What is wrong with a cluster, from what its hosts showed: the reports of `status` and `doctor`."""
