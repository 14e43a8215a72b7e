"""With `resume_trajectory`, each step of a trial saves the agent's whole session so far. Here that counts once."""

import itertools

from cube_tui.formats.atif import Document
from cube_tui.formats.io.values import mapping, mappings, sum_known

_TOKENS = ("prompt_tokens", "completion_tokens")
_COST = ("cost_usd",)


class ResumedStep:
    """This compares a step's trajectory with that of the step before, to find the history that it repeats."""

    def __init__(self, document: Document, previous: Document) -> None:
        self._document, self._previous = document, previous
        self._records = mappings(document.get("steps"))
        pairs = zip(self._records, mappings(previous.get("steps")), strict=False)
        self._repeated = [new for new, _ in itertools.takewhile(lambda pair: _is_same(*pair), pairs)]
        if any(record.get("is_copied_context") for record in self._repeated[-1:]):
            self._repeated = []  # This agent marks its history itself, and leaves it out of its totals.

    def new_part(self) -> Document:
        """Return the trajectory with its history marked as copied, and with totals that leave the history out."""
        if not self._repeated:
            return self._document
        history = [record | {"is_copied_context": True, "metrics": None} for record in self._repeated]
        totals = {
            f"total_{name}": self._new_share(_final(self._document, (name,)), (name,)) for name in (*_TOKENS, *_COST)
        }
        return self._document | {"steps": history + self._document["steps"][len(history) :], "final_metrics": totals}

    def new_tokens(self, reported: float | None) -> float | None:
        return self._new_share(reported, _TOKENS)

    def new_cost(self, reported: float | None) -> float | None:
        return self._new_share(reported, _COST)

    def _new_share(self, reported: float | None, names: tuple[str, ...]) -> float | None:
        """Return the part of a reported figure that belongs to this step.

        Some agents report for the whole session, and some for the step. The figure is taken for whichever it is nearer.
        """
        if reported is None or not self._repeated:
            return reported
        session, history = _used(self._records, names), _used(self._repeated, names)
        if session is None:
            session, history = _final(self._document, names), _final(self._previous, names)
        if session is None or history is None or reported < max(history, session - history / 2):
            return reported
        return reported - history


def _is_same(record: Document, other: Document) -> bool:
    """Compare two records without their results, since the last may have arrived after the earlier file was saved."""
    return all(record.get(key) == other.get(key) for key in ("source", "timestamp", "message", "tool_calls"))


def _used(records: list[Document], names: tuple[str, ...]) -> float | None:
    return sum_known(*(mapping(record, "metrics").get(name) for record in records for name in names))


def _final(document: Document, names: tuple[str, ...]) -> float | None:
    return sum_known(*(mapping(document, "final_metrics").get(f"total_{name}") for name in names))
