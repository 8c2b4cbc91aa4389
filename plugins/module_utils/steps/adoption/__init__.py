"""Reading a node that Slipway did not install, and recording it as Slipway's."""
