"""Runs a user's scorer: workers ask one pool, which shares the episodes out among the scorer's processes."""
