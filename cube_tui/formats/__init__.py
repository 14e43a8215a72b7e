"""This package has one reader a format. A reader recognises its files, lists them cheaply and loads steps on demand.

`registry` picks the reader for a path. `reader` and `record_reader` have the base classes. Below the readers, `io`
turns bytes into records, `chat` turns messages into steps, and `common` has what several formats share.
"""
