"""cube-harness result folders, in its three layouts."""
