"""What the screens show, apart from how: the answers of the client, cursors, and what has been seen."""
