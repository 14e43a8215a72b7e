"""The demo is a small cube and the runs of some scripted models, all of which really run in a simulated greenhouse."""
