"""Inspect AI logs, `.eval` and `.json`. An episode is one sample in one epoch."""
