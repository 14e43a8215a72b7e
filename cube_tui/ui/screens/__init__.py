"""The views. None imports another: they post a message from `navigation`."""
