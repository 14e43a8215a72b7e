"""From files to the index, once or while watching."""
