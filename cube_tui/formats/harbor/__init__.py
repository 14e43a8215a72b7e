"""This package reads Harbor jobs. A trial's folder is one episode: its result, joined to its trajectory."""

from cube_tui.formats.harbor.reader import HarborReader

__all__ = ["HarborReader"]
