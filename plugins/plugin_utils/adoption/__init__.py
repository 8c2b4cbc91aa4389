"""From a running cluster that Slipway did not build, to the settings and records that keep it as it is."""
