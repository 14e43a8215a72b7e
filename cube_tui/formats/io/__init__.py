"""This package turns bytes into records, for every reader."""
