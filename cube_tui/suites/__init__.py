"""Starts debug suites, supervises them, and looks after their records."""
