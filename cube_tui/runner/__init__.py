"""Runs in the cube's interpreter, under another package name: standard library and relative imports only."""

NOT_FOUND = "no debug module"  # how the error for a mistyped name begins
INSTALL_IT = "install it there, or name the cube's own interpreter with --python"  # and ends, if no name is near
