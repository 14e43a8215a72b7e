"""This package knows where things are kept, and what the user has configured."""
