"""The CIS Kubernetes Benchmark, held against running hosts."""
