"""The actions' base classes: the only package that knows Ansible."""
