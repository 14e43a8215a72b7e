"""Inspect's sample buffer: the samples that are in flight, or have ended and are not in the log yet."""
