"""This package keeps the user's verdicts, tags and notes, and finds the episodes that they belong to."""
