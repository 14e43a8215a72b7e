"""This module measures how far the scores agree with the user's own verdicts."""

from msgspec import Struct

from cube_tui.model.episode import GRADED, Status
from cube_tui.model.row import Row

# Each cell names what the scorer said, and whether the user's verdict bears that out.
TRUE_PASS, FALSE_PASS, FALSE_FAIL, TRUE_FAIL = CELLS = ("true_pass", "false_pass", "false_fail", "true_fail")
DISAGREEING = (FALSE_PASS, FALSE_FAIL)


def confusion_cell(row: Row) -> str:
    """Return the row's cell of the confusion table. It is "" unless both the user and the scorer gave a verdict."""
    if not row.verdict or row.status not in GRADED:
        return ""
    if row.status is Status.PASSED:
        return TRUE_PASS if row.verdict == "pass" else FALSE_PASS
    return FALSE_FAIL if row.verdict == "pass" else TRUE_FAIL


class Confusion(Struct, frozen=True):
    true_pass: int = 0
    false_pass: int = 0
    false_fail: int = 0
    true_fail: int = 0

    @property
    def n(self) -> int:
        return self.agreed + self.disagreed

    @property
    def agreed(self) -> int:
        return self.true_pass + self.true_fail

    @property
    def disagreed(self) -> int:
        return self.false_pass + self.false_fail

    @property
    def agreement(self) -> float | None:
        return self.agreed / self.n if self.n else None

    @property
    def kappa(self) -> float | None:
        """Return Cohen's kappa.

        It is None where both gave one and the same answer throughout, so that chance alone would agree on all.
        """
        scorer_passes = self.true_pass + self.false_pass
        user_passes = self.true_pass + self.false_fail
        by_chance = scorer_passes * user_passes + (self.n - scorer_passes) * (self.n - user_passes)
        return (self.n * self.agreed - by_chance) / (self.n**2 - by_chance) if by_chance < self.n**2 else None
