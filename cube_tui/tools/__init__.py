"""This question tells how each tool is used: its calls, errors and time, and its share of passes and failures."""
