"""What is planned for the end of a run, once the nodes are Ready."""
