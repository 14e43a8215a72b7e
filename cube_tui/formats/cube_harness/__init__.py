"""This package reads cube-harness's result folders, in its three layouts."""

ARCHIVED = ".archived_"  # The name of an attempt that was retried contains this.
