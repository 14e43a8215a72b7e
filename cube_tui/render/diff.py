"""Two episodes side by side."""

from collections.abc import Iterator

from cube_tui.model.episode import Episode, Step
from cube_tui.render.lines import Line, Span, fit, heading, line
from cube_tui.render.steps import difference_lines
from cube_tui.runner.checks import differ
from cube_tui.scoring.alignment import Aligned, align, first_divergence
from cube_tui.text import call_text


class Diff:
    def __init__(self, a: Episode, b: Episode) -> None:
        self.a, self.b = a, b
        self._calls = a.calls, b.calls
        self.pairs = align(*self._calls)
        self.divergence = first_divergence(self.pairs)

    def calls(self, pair: Aligned) -> tuple[Step | None, Step | None]:
        return self._calls[0][pair.a - 1] if pair.a else None, self._calls[1][pair.b - 1] if pair.b else None

    def summary(self) -> Line:
        if self.divergence is None:
            return line((f"The calls are the same ({len(self.pairs)})", "good"))
        differing = f"; {sum(not pair.same for pair in self.pairs)} of {len(self.pairs)} lines differ"
        return line((f"They part at step {self.divergence}", "warning strong"), (differing, "muted"))

    def caveats(self) -> Iterator[Line]:
        for side, episode in (("A", self.a), ("B", self.b)):
            if episode.calls_gap:
                yield line((f"{side} is not the whole story: {episode.calls_gap}", "warning"))

    def line(self, index: int, width: int) -> Line:
        pair = self.pairs[index]
        digits = len(str(len(self.pairs)))
        half = (width - 3) // 2 - digits - 1
        sign = " " if pair.same else "~" if pair.a and pair.b else "<" if pair.a else ">"
        sides: list[list[Span]] = []
        for number, call, role in zip((pair.a, pair.b), self.calls(pair), ("bad", "good"), strict=True):
            text = fit(call_text(call.tool, call.args) if call else "", half)
            sides.append([(f"{number or '':>{digits}} ", "muted"), (text, "muted" if pair.same else role)])
        return Line([*sides[0], (f" {sign} ", "warning strong"), *sides[1]], pair)

    def detail_lines(self, index: int) -> Iterator[Line]:
        left, right = self.calls(self.pairs[index])
        if left is None or right is None or left.tool != right.tool:
            for name, call, role in (("A", left, "bad"), ("B", right, "good")):
                yield line(
                    (f"{name}  ", "muted"),
                    (call_text(call.tool, call.args), role) if call else ("makes no call here", "muted"),
                )
            return
        parts = (
            ("arguments", left.args, right.args),
            ("result", left.result, right.result),
            ("error", str(left.error or ""), str(right.error or "")),
        )
        changed = [(title, old, new) for title, old, new in parts if differ(old, new)]
        for title, old, new in changed:
            yield heading(title, (f" of {left.tool}, A → B", "muted"))
            yield from difference_lines(old, new)
        if not changed and left.error == right.error:
            yield line(("The same call with the same result.", "muted"))
