"""The tokens and the cost that OpenHands records."""

import contextlib
import re
from typing import Any, NamedTuple

import msgspec

from cube_tui.formats.chat.messages import tokens_in
from cube_tui.formats.chat.summaries import parse_if_raw
from cube_tui.formats.io.values import mapping, mappings, sum_known, to_int
from cube_tui.formats.swe.trajectory import at_least
from cube_tui.model.episode import Episode, finite

_RUNNING_TOTAL = re.compile(rb'"llm_metrics"')


class _Event(msgspec.Struct, gc=False):
    llm_metrics: dict[str, Any] | None = None


_only_metrics = msgspec.json.Decoder(list[_Event]).decode


class Spender(NamedTuple):
    """The metrics of one model client. An agent that is driven over ACP counts in a way of its own."""

    metrics: dict[str, Any]
    is_acp: bool = False


def tokens_of(usage: Any, is_acp: bool = False) -> int | None:
    """Cached tokens are a part of `prompt_tokens`, except over ACP. More of them than of those also shows that."""
    usage = mapping(usage)
    read, written = usage.get("cache_read_tokens"), usage.get("cache_write_tokens")
    if is_acp or (finite(read) or 0) > (finite(usage.get("prompt_tokens")) or 0):
        return to_int(sum_known(tokens_in(usage), read, written))
    return tokens_in(usage)


def add_usage(episode: Episode, spenders: list[Spender], events: Any) -> None:
    """The tool's own sums include replies that left no event, but they may be lost when a run crashes."""
    so_far = _last_running_total(events)
    tokens = at_least(sum_known(*map(_tokens, spenders)), _tokens(Spender(so_far)))
    episode.tokens = to_int(tokens) or episode.tokens
    cost = at_least(sum_known(*(_cost(spender.metrics) for spender in spenders)), _cost(so_far))
    episode.cost = episode.cost if cost is None else cost


def _tokens(spender: Spender) -> float | None:
    each = (tokens_of(usage, spender.is_acp) for usage in mappings(spender.metrics.get("token_usages")))
    return tokens_of(spender.metrics.get("accumulated_token_usage"), spender.is_acp) or sum_known(*each)


def _cost(metrics: dict[str, Any]) -> float | None:
    total = finite(metrics.get("accumulated_cost"))
    each = (cost.get("cost") for cost in mappings(metrics.get("costs")))
    return total or finite(metrics.get("total_cost_usd")) or sum_known(total, *each)


def _last_running_total(events: Any) -> dict[str, Any]:
    """Up to version 0.62 an action has the totals so far. A listing finds them without parsing the events."""
    if isinstance(events, msgspec.Raw):
        if not _RUNNING_TOTAL.search(memoryview(events)):
            return {}
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return next((event.llm_metrics for event in reversed(_only_metrics(events)) if event.llm_metrics), {})
    return next(filter(None, (mapping(event, "llm_metrics") for event in reversed(mappings(parse_if_raw(events))))), {})
