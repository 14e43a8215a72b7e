"""What the dashboard says of its hosts."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from cube_tui.model.hosts import HostState
from cube_tui.render.lines import Line, Span, wrap
from cube_tui.render.marks import age

_MOST_TOLD_IN_FULL = 2


def lost_for(host: HostState) -> str:
    return age(max(0.0, time.time() - host.heard)) if host.heard else ""


def host_lines(hosts: Sequence[HostState], width: int, key: str) -> Iterator[list[Span]]:
    """For above every view. `key` opens the prompt for a host."""
    lost = [host for host in hosts if host.phase == "lost"]
    if len(lost) > _MOST_TOLD_IN_FULL:
        named = ", ".join(f"{host.name} {lost_for(host)}".strip() for host in lost)
        yield [(f"! {len(lost)} hosts are out of reach; the notices say why: ", "bad strong"), (named, "bad")]
    for host in lost if len(lost) <= _MOST_TOLD_IN_FULL else ():
        what = f"was lost {lost_for(host)} ago" if host.heard else "is out of reach"
        signing_in = f"{host.why.rstrip('.')}. To sign in, press {key} in the overview, then Enter"
        told = Line(
            [(f"! {host.name} {what}: ", "bad strong"), (signing_in if host.needs_answer else host.trouble, "bad")]
        )
        yield from (one.spans for one in islice(wrap(told, max(width, 20), hang=2), 4 // len(lost)))
    if connecting := [host.name for host in hosts if host.phase == "connecting"]:
        yield [(f"Connecting to {', '.join(connecting)}…", "muted")]
    if behind := [host.name for host in hosts if host.behind]:
        yield [(f"Catching up with {', '.join(behind)}; some figures are old…", "warning")]
    if slow := [host.name for host in hosts if host.slow]:
        yield [(f"Waiting for {', '.join(slow)}…", "warning")]
