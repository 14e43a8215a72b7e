"""A small cube and a stream of trajectories, both really run, in a greenhouse."""
