"""Verdicts, tags and notes, and checking the scores against them."""

from typing import Literal

from msgspec import Struct, field

from cube_tui.model.row import Row, RowKey
from cube_tui.protocol.answers import Answer, Selected
from cube_tui.protocol.requests import Query, Request
from cube_tui.text import clean, literal

Verdict = Literal["pass", "fail", "none"]
_MOST_NOTE_CHARACTERS, _MOST_TAG_CHARACTERS = 20_000, 100


class Edit(Struct, frozen=True, omit_defaults=True):
    """What is None stays as it is."""

    verdict: Verdict | None = None
    note: str | None = None
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    @property
    def fault(self) -> str:
        """Why it cannot be kept, if it cannot."""
        if len(self.note or "") > _MOST_NOTE_CHARACTERS:
            return f"a note holds at most {_MOST_NOTE_CHARACTERS:,} characters"
        for tag in self.add:
            if not 0 < len(tag) <= _MOST_TAG_CHARACTERS or "," in tag or clean(tag) != tag:
                rule = f"1 to {_MOST_TAG_CHARACTERS} characters, with no comma or control character"
                return f"{literal(tag)} is no tag: a tag has {rule}"
            if tag in self.remove:
                return f"the tag {tag} is both added and removed"
        return ""


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """Either digest alone is proof of the same episode."""

    content: str  # of its steps, as they were read
    record: str = ""  # of what its tool wrote, whatever a reader makes of that
    size: int = 0  # of that

    def matches(self, other: "Fingerprint") -> bool:
        return self.content == other.content or "" != self.record == other.record


class Annotate(Request, frozen=True):
    """It is answered once the edit is on the disk."""

    key: RowKey
    edit: Edit
    # What the user meant, as a rerun may have taken its place under that key since.
    seen: Row | None = None
    fingerprint: Fingerprint | None = None


class Annotated(Answer):
    row: Row  # as it now stands
    undo: Annotate
    remark: str = ""  # what else was done


class CheckAgreement(Request, frozen=True):
    query: Query
    most: int | None = None  # disagreements


class Agreement(Selected, kw_only=True):
    cells: dict[str, int] = field(default_factory=dict)  # the attributes of a `Confusion`
    disagreements: list[Row] = field(default_factory=list)
    # By status: episodes that have a verdict, and that the scorer neither passed nor failed.
    left_out: dict[str, int] = field(default_factory=dict)
    file: str = ""


class Candidate(Struct, frozen=True):
    row: Row
    sizes: frozenset[int] | None = None  # it is of no interest unless its record has one of these
    former_ids: frozenset[str] = frozenset()  # that it may have had before lines came or went


class TakeFingerprints(Request, frozen=True):
    """Of episodes of one recording. It is for whichever service has the files."""

    path: str
    candidates: tuple[Candidate, ...]


class Fingerprints(Answer):
    found: dict[str, Fingerprint] = field(default_factory=dict)  # by id
    former: dict[str, list[str]] = field(default_factory=dict)  # by id: the digests that it had under its former ids
    lines: set[str] = field(default_factory=set)  # the ids of those whose record is a line
    errors: dict[str, str] = field(default_factory=dict)
