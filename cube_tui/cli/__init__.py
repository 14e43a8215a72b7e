"""The command line has one module for each command in `commands/`, and what the commands share beside that folder."""
