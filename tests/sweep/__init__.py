"""The fault sweep: real playbooks on modelled hosts, with each call lost in turn. See docs/develop/fault-sweep.md."""
