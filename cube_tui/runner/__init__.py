"""This package runs in the cube's interpreter under another name, so it uses only the standard library and relative
imports.
"""

NOT_FOUND = "no debug module"  # The error for a mistyped name begins with this.
# That error ends with this if no known name is close.
INSTALL_IT = "install it there, or name the cube's own interpreter with --python"
