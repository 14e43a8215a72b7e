"""The user's verdicts, tags and notes: their file, and which episodes they belong to."""
