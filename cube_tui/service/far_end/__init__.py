"""This is the far end of an ssh link: `cube-tui serve` runs an ordinary service there, for the near side to mirror."""
