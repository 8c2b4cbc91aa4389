"""The files and services of one host."""
