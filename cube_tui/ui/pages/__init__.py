"""One module a screen. A method named `do_x` is the action `x`, and its docstring is its help."""
