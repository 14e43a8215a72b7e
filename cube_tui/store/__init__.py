"""This package holds the rows as compressed columns, and keeps them between sessions.

Other packages enter through `store.Store`. They write through `StoredFiles` and read through `Frame`.
"""
