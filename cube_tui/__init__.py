"""This is a terminal dashboard for agent benchmarks. Its public modules are `cube_tui.api` and `cube_tui.testing`."""

__version__ = "0.1.0"
