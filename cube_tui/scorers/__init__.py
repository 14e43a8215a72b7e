"""This package runs a user's own scoring function, and keeps its results."""
