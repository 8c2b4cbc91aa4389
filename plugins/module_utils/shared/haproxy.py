"""The lines of HAProxy's configuration that depend on its version."""

# Some of these versions never close the client's side if they shut a session down while it still connects.
# A filter on the data makes them look at that side again, and this is the only one that all have for TCP.
AGAINST_HANGING = (".if version_before(3.2)", "filter trace quiet", ".endif")
# Earlier ones, such as RHEL 8's, cannot read those lines, and do not need them.
READS_CONDITIONS = (2, 4)


def without_conditions(config: str) -> str:
    return "".join(line for line in config.splitlines(keepends=True) if line.strip() not in AGAINST_HANGING)
