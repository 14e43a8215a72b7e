"""This package finds cubes, and the interpreters that run them."""
