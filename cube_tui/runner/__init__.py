"""Runs in the cube's interpreter, under another package name: standard library and relative imports only."""
