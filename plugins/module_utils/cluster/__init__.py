"""Clients of the Kubernetes API and of etcd, the drain and the gate."""
