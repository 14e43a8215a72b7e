"""This package reads the files that people write by hand (YAML, TOML, JSON), with errors that point at a line."""

from cube_tui.documents.document import ENDINGS, Document, DocumentError, Place, place_text

__all__ = ["ENDINGS", "Document", "DocumentError", "Place", "place_text"]
