"""These messages give episodes verdicts, tags and notes, and check the scores against the verdicts."""

from typing import Literal

from msgspec import Struct, field

from cube_tui.model.row import Row, RowKey
from cube_tui.protocol.answers import Answer, Selected
from cube_tui.protocol.requests import Query, Request
from cube_tui.text import clean, literal

Verdict = Literal["pass", "fail", "none"]
_MAX_NOTE_CHARACTERS = 20_000
_MAX_TAG_CHARACTERS = 100


class Edit(Struct, frozen=True, omit_defaults=True):
    """An edit sets a verdict or a note, and adds or removes tags. What is None stays as it is."""

    verdict: Verdict | None = None
    note: str | None = None
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    @property
    def fault(self) -> str:
        """Return why the edit cannot be kept, or "" if it can."""
        if len(self.note or "") > _MAX_NOTE_CHARACTERS:
            return f"a note holds at most {_MAX_NOTE_CHARACTERS:,} characters"
        for tag in self.add:
            if not 0 < len(tag) <= _MAX_TAG_CHARACTERS or "," in tag or clean(tag) != tag:
                rule = f"1 to {_MAX_TAG_CHARACTERS} characters, with no comma or control character"
                return f"{literal(tag)} is no tag: a tag has {rule}"
            if tag in self.remove:
                return f"the tag {tag} is both added and removed"
        return ""


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """A fingerprint identifies an episode wherever it lies. Either digest alone is proof of the same episode."""

    content: str  # This is the digest of its steps, as they were read.
    record: str = ""  # This is the digest of what its tool wrote, whatever a reader makes of that.
    size: int = 0  # This is the size of the record in bytes.

    def matches(self, other: "Fingerprint") -> bool:
        return self.content == other.content or (self.record != "" and self.record == other.record)


class Annotate(Request, frozen=True):
    """Ask for an episode to be annotated. The answer comes once the edit is on the disk."""

    key: RowKey
    edit: Edit
    # These say which episode the user meant, as a rerun may since have taken its place under that key.
    seen: Row | None = None
    fingerprint: Fingerprint | None = None


class Annotated(Answer):
    row: Row  # This has the new annotation.
    undo: Annotate
    remark: str = ""  # This tells the user what else was done.


class CheckAgreement(Request, frozen=True):
    query: Query
    most: int | None = None  # This limits the disagreements that are listed.


class Agreement(Selected, kw_only=True):
    cells: dict[str, int] = field(default_factory=dict)  # The keys are the attributes of a `Confusion`.
    disagreements: list[Row] = field(default_factory=list)
    # This counts, by status, the episodes that have a verdict and that the scorer neither passed nor failed.
    left_out: dict[str, int] = field(default_factory=dict)
    file: str = ""


class Candidate(Struct, frozen=True):
    """A candidate is an episode that some entry may be about."""

    row: Row
    sizes: frozenset[int] | None = None  # If given, it is read only if its record has one of these sizes.
    former_ids: frozenset[str] = frozenset()  # It may have had these ids before lines came or went.


class TakeFingerprints(Request, frozen=True):
    """Ask the service that has a recording for the fingerprints of some of its episodes."""

    path: str
    candidates: tuple[Candidate, ...]


class Fingerprints(Answer):
    """Every field goes by the episodes' ids."""

    found: dict[str, Fingerprint] = field(default_factory=dict)
    former: dict[str, list[str]] = field(default_factory=dict)  # It had these digests under its former ids.
    lines: set[str] = field(default_factory=set)  # The record of each of these is a line.
    errors: dict[str, str] = field(default_factory=dict)
