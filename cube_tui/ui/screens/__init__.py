"""Each module holds one screen. None imports another: to go elsewhere, a screen posts a message from `navigation`."""
