"""The binaries and images that a cluster is made of."""
