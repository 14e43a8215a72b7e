"""This package holds the rows as compressed columns, and keeps them between sessions."""
