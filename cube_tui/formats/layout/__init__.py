"""This package loads, applies and drafts layout files, which say where things lie in a harness's own JSON."""

from cube_tui.formats.io.layout import Layout

__all__ = ["Layout"]
