"""This package runs a task again in order to find out why it fails."""
