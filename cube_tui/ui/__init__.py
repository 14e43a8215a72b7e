"""The dashboard. Only `app` and `canvas` touch Textual; the pages are plain state and lines."""
