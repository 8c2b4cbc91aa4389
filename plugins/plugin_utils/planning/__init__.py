"""Plans, and the checks and steps that all planners share."""
