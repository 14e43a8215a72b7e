"""What floats over a view."""
