"""A small cube and the runs of some scripted models, all really run, in a greenhouse."""
