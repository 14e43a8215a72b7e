"""A terminal dashboard for agent benchmarks. The public modules are `cube_tui.api` and `cube_tui.testing`."""

__version__ = "0.1.0"
