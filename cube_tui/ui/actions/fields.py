"""Choosing a field: to sort by, to group by, or to show."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from cube_tui.model.fields import ALIASES, short_name
from cube_tui.protocol.answers import Fields, Refused
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import ListFields, Query
from cube_tui.ui.dialogs.picker import Option, Picker
from cube_tui.ui.view import View


def pick_field(
    view: View,
    title: str,
    query: Query,
    built_in: Sequence[str],
    in_use: Collection[str],
    choose: Callable[[str, str], None],
    notes: Mapping[str, str] | None = None,
) -> None:
    """Offers these, and then every metadata key and metric. `choose` gets the name and the field's full name."""
    session, everywhere = view.session, Query(paths=query.paths)

    def chosen(name: str, full_name: str) -> None:
        choose(name, full_name)
        view.update()

    async def look_for(name: str) -> None:
        """A cheap listing may leave some metadata out, so only reading on can tell."""
        while isinstance(found := await session.answer(ListFields(everywhere, (name,))), Fields) and found.doubt:
            await asyncio.sleep(0.2)
        if isinstance(found, Fields):
            chosen(name, found.resolved[0])
        elif isinstance(found, Refused):
            view.say(found.why, "warning")

    def start_looking(name: str) -> None:
        view.say(f"Looking for {name} in every episode…")
        view.run_worker(look_for(name))

    async def unlisted(name: str) -> list[Option]:
        return [] if name in names else [Option(f"Look for {name} in every episode", "", partial(start_looking, name))]

    def note(name: str) -> str:
        return ", ".join(filter(None, ((notes or {}).get(name), "in use" * (name in in_use))))

    def arrived(answer: AnyAnswer) -> None:
        recorded = answer.recorded if isinstance(answer, Fields) else []
        names.update({short_name(name, recorded): name for name in recorded})
        options = [Option(name, note(name), partial(chosen, name, full)) for name, full in names.items()]
        view.app.push_screen(Picker(title, options, unlisted))

    names = {name: ALIASES.get(name, name) for name in built_in}
    session.ask_before_more_keys(ListFields(everywhere), arrived)
