"""This package starts debug suites, supervises them, and looks after their records.

`supervision/launch.py` starts a process that runs `supervisor.py`, which drives the other modules.
"""
