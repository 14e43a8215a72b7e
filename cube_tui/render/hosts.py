"""This module says which hosts are lost, connecting or behind."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from cube_tui.model.hosts import HostState
from cube_tui.render.lines import Line, Span, wrap
from cube_tui.render.marks import age

_MAX_HOSTS_IN_FULL = 2  # More lost hosts than this share one line.


def lost_for(host: HostState) -> str:
    return age(max(0.0, time.time() - host.heard)) if host.heard else ""


def _lost_host_lines(lost: Sequence[HostState], width: int, key: str) -> Iterator[list[Span]]:
    if len(lost) > _MAX_HOSTS_IN_FULL:
        names = ", ".join(f"{host.name} {lost_for(host)}".strip() for host in lost)
        yield [(f"! {len(lost)} hosts are out of reach; the notices say why: ", "bad strong"), (names, "bad")]
        return
    for host in lost:
        what = f"was lost {lost_for(host)} ago" if host.heard else "is out of reach"
        signing_in = f"{host.why.rstrip('.')}. To sign in, press {key} in the overview, then Enter"
        why = signing_in if host.needs_answer else host.trouble
        message = Line([(f"! {host.name} {what}: ", "bad strong"), (why, "bad")])
        yield from (wrapped.spans for wrapped in islice(wrap(message, max(width, 20), hang=2), 4 // len(lost)))


def host_lines(hosts: Sequence[HostState], width: int, key: str) -> Iterator[list[Span]]:
    """Yield the lines that stand above every view. `key` is the one that opens the prompt for a host."""
    yield from _lost_host_lines([host for host in hosts if host.phase == "lost"], width, key)
    if connecting := [host.name for host in hosts if host.phase == "connecting"]:
        yield [(f"Connecting to {', '.join(connecting)}…", "muted")]
    if behind := [host.name for host in hosts if host.behind]:
        yield [(f"Catching up with {', '.join(behind)}; some figures are old…", "warning")]
    if slow := [host.name for host in hosts if host.slow]:
        yield [(f"Waiting for {', '.join(slow)}…", "warning")]
