"""This package compares two runs task by task, and ranks more."""
