"""cube-harness result folders, in its three layouts."""

ARCHIVED = ".archived_"  # in the name of an attempt that was retried
