"""Each module here is one command, and has a line in `cli/command_table.py`.

A module defines `add_arguments(parser)` and `run(args)`, which returns the exit code. Its docstring is printed by the
command's `--help`. Only the chosen command's module is imported.
"""
