"""This package searches whole transcripts, and keeps an index of their text."""
