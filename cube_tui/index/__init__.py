"""Holds the rows as columns, answers queries over them, and keeps them between sessions."""
