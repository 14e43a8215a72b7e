"""Choosing a field: to sort by, to group by, or to show."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cube_tui.model.fields import ALIASES, QueryError, short_name
from cube_tui.protocol.answers import AnyAnswer, Fields
from cube_tui.protocol.requests import ListFields, Query
from cube_tui.ui.pages.overlays import Picker

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell


def pick_field(
    shell: "Shell",
    title: str,
    query: Query,
    built_in: Sequence[str],
    in_use: Collection[str],
    choose: Callable[[str, str], None],
) -> None:
    """Offers these, and then every metadata key and metric. `choose` gets the name and the field's full name."""

    def entries(names: dict[str, str]) -> list[tuple[str, str, Callable[[], None]]]:
        return [(name, "in use" * (name in in_use), partial(choose, name, full)) for name, full in names.items()]

    def arrived(answer: AnyAnswer) -> None:
        if isinstance(answer, Fields):
            picker.add(entries({short_name(name, answer.recorded): name for name in answer.recorded}))

    def look_for(name: str) -> None:
        """A cheap listing may leave some metadata out, so only reading on can tell."""

        def resolve() -> str | QueryError:
            try:
                while (found := shell.session.client.ask(ListFields(Query(paths=query.paths), (name,)), Fields)).doubt:
                    time.sleep(0.2)
            except QueryError as error:
                return error
            return found.resolved[0]

        def resolved(result: str | QueryError) -> None:
            if isinstance(result, str):
                shell.message = None
                choose(name, result)
            else:
                shell.say(str(result), "warning")

        shell.say(f"Looking for {name} in every episode…")
        shell.session.background(resolve, resolved)

    picker = Picker(shell, title, entries({name: ALIASES.get(name, name) for name in built_in}), look_for)
    shell.push(picker)
    shell.ask_before_more_keys(ListFields(Query(paths=query.paths)), arrived)
