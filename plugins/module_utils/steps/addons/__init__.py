"""The life of an add-on in the cluster: applied or installed, waited for, pruned and removed."""
