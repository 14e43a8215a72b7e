"""This package reads Inspect AI's `.eval` and `.json` logs. An episode is one sample in one epoch."""
