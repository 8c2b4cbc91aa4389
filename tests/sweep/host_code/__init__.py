"""Running the collection's own modules on a modelled machine, with no way out to the real one."""
