"""Annotates and lists episodes through a client in this process."""

import os

from cube_tui.annotations.messages import Annotate, Annotated, Edit
from cube_tui.client.local import LocalClient
from cube_tui.protocol.requests import Query, Sources

FILE = "labels.jsonl"


def client_of(path, file=FILE, **sources):
    return LocalClient(Sources(paths=(str(path),), annotations=os.path.realpath(file), **sources), workers=False)


def annotate(path, name=None, file=FILE, **edit):
    """With no name, every episode gets it."""
    with client_of(path, file) as client:
        rows = [row for row in client.rows(Query()) if name in (None, row.id)]
        assert rows
        return [client.ask(Annotate(row.key, Edit(**edit)), Annotated) for row in rows]


def verdicts(path, file=FILE, **sources):
    with client_of(path, file, **sources) as client:
        return {row.id: row.verdict for row in client.rows(Query()) if row.verdict}
