"""Inspect's sample buffer holds the samples that are running, or have ended and are not in the log yet."""
