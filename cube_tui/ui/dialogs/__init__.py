"""A dialog floats over a view, which stays visible and live behind it."""
