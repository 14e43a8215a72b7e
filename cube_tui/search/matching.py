"""This module finds a text or a regex in a passage, ignoring case, and cuts a snippet around the match."""

import bisect
import functools
import re
import time
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from cube_tui.model.fields import QueryError
from cube_tui.scoring.pattern_size import MAX_PARTS, compiled_size
from cube_tui.scoring.patterns import MATCH_SECONDS, MAX_PATTERN_CHARACTERS
from cube_tui.search.terms import SearchTerm
from cube_tui.text import literal

# A snippet has at most this many characters before the match, of the match, and after it.
_BEFORE, _MATCH, _AFTER = 60, 200, 160
_SECONDS_A_CHARACTER = 2e-6
_SECONDS_FOR_MANY = 5.0
_SPACE = re.compile(r"\s+")


class TooSlow(QueryError):
    pass


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


@functools.lru_cache(maxsize=8)
def compile_regex(pattern: str) -> Any:
    """Compile a regex, or raise QueryError if it is not valid or is too large."""
    import regex

    if len(pattern) > MAX_PATTERN_CHARACTERS or compiled_size(pattern) > MAX_PARTS:
        raise QueryError(f"the regex {literal(pattern)} is too large, with its repeats written out")
    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE, cache_pattern=False)
    except Exception as error:
        raise QueryError(f"the regex {literal(pattern)} is not valid: {error}") from None


def regex_spans(pattern: str, texts: Iterable[str]) -> list[tuple[int, int] | None]:
    """Return the first match in each text. Raise TooSlow if the regex takes too long on one text, or on them all."""
    search, spans = compile_regex(pattern).search, []
    deadline = time.process_time() + _SECONDS_FOR_MANY
    try:
        for number, text in enumerate(texts):
            allowance = _SECONDS_A_CHARACTER * len(text)
            found = search(text, timeout=MATCH_SECONDS + allowance)
            spans.append(found.span() if found else None)
            deadline += allowance
            if not number % 16 and time.process_time() > deadline:
                raise TimeoutError
    except (TimeoutError, MemoryError):
        raise TooSlow(f"the regex {literal(pattern)} is too slow, so the search was stopped") from None
    return spans


def text_span(search_term: SearchTerm, text: str) -> tuple[int, int]:
    """Return where the search term starts and ends in a text that is known to hold it."""
    folded, needle = text.casefold(), search_term.text.casefold()
    start = folded.find(needle)
    if len(folded) == len(text):
        return start, start + len(needle)
    # Some letters, such as ß, fold into two.
    ends = list(accumulate(len(letter.casefold()) for letter in text[: start + len(needle)]))
    return bisect.bisect_right(ends, start), bisect.bisect_left(ends, start + len(needle)) + 1


def snippet(text: str, start: int, end: int) -> tuple[str, str, str]:
    """Return what comes before the match, the match, and what follows, all on one line."""
    end = min(end, start + _MATCH)
    before, match, after = (
        _SPACE.sub(" ", part)
        for part in (text[max(0, start - _BEFORE) : start], text[start:end], text[end : end + _AFTER])
    )
    opening = "…" if start > _BEFORE else ""
    closing = "…" if len(text) > end + _AFTER else ""
    return opening + before.lstrip(), match, after.rstrip() + closing
