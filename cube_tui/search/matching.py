"""Finds a text or a regex in a passage, ignoring case, and cuts the snippet."""

import bisect
import functools
import re
import time
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from cube_tui.model.fields import QueryError
from cube_tui.scoring.patterns import MOST_CHARACTERS, MOST_PARTS, SECONDS, size_of
from cube_tui.search.terms import SearchTerm
from cube_tui.text import literal

_BEFORE, _MATCH, _AFTER = 60, 200, 160  # characters of a snippet
_SECONDS_A_CHARACTER = 2e-6
_SECONDS_FOR_MANY = 5.0
_SPACE = re.compile(r"\s+")


class TooSlow(QueryError):
    pass


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


@functools.lru_cache(maxsize=8)
def compiled(pattern: str) -> Any:
    """Raises QueryError for a regex that is not valid, or too large to compile."""
    import regex

    if len(pattern) > MOST_CHARACTERS or size_of(pattern) > MOST_PARTS:
        raise QueryError(f"the regex {literal(pattern)} is too large, with its repeats written out")
    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE, cache_pattern=False)
    except Exception as error:
        raise QueryError(f"the regex {literal(pattern)} is not valid: {error}") from None


def regex_spans(pattern: str, texts: Iterable[str]) -> list[tuple[int, int] | None]:
    """Raises TooSlow if it runs away on one text, or crawls through them all."""
    search, spans = compiled(pattern).search, []
    deadline = time.process_time() + _SECONDS_FOR_MANY
    try:
        for number, text in enumerate(texts):
            allowance = _SECONDS_A_CHARACTER * len(text)
            found = search(text, timeout=SECONDS + allowance)
            spans.append(found.span() if found else None)
            deadline += allowance
            if not number % 16 and time.process_time() > deadline:
                raise TimeoutError
    except (TimeoutError, MemoryError):
        raise TooSlow(f"the regex {literal(pattern)} is too slow, so the search was stopped") from None
    return spans


def text_span(search_term: SearchTerm, text: str) -> tuple[int, int]:
    """Of a text that is known to be there."""
    folded, needle = text.casefold(), search_term.text.casefold()
    start = folded.find(needle)
    if len(folded) == len(text):
        return start, start + len(needle)
    ends = list(accumulate(len(letter.casefold()) for letter in text[: start + len(needle)]))  # ß folds into two
    return bisect.bisect_right(ends, start), bisect.bisect_left(ends, start + len(needle)) + 1


def snippet(text: str, start: int, end: int) -> tuple[str, str, str]:
    """What comes before the match, the match, and what follows, all on one line."""
    end = min(end, start + _MATCH)
    before, match, after = (
        _SPACE.sub(" ", part)
        for part in (text[max(0, start - _BEFORE) : start], text[start:end], text[end : end + _AFTER])
    )
    return "…" * (start > _BEFORE) + before.lstrip(), match, after.rstrip() + "…" * (len(text) > end + _AFTER)
