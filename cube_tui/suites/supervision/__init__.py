"""This package launches a run, and gives its supervisor the means to run jobs in the cube's process."""
