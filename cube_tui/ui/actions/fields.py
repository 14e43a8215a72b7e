"""Ask the user for a filter, or for a field to sort by, to group by or to show."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from cube_tui.model.fields import ALIASES, short_name
from cube_tui.protocol.answers import Answer, Fields, Refused
from cube_tui.protocol.requests import ListFields, Query
from cube_tui.ui.actions.context import ActionContext


def ask_for_filter(
    context: ActionContext,
    query: Query,
    current: str,
    apply: Callable[[str], None],
    previews: Callable[[], bool] = lambda: False,
) -> None:
    """Open the filter prompt. `query` gives the completions, and `previews` says whether to filter on each key."""
    from cube_tui.ui.dialogs.filter_prompt import FilterPrompt

    history = context.workspace.filter_history

    def typed(text: str, final: bool) -> None:
        if final or previews():
            apply(text)
            context.update()

    def closed(text: str | None) -> None:
        if text is None:
            typed(current, final=True)
        elif text := text.strip():
            history[:] = [*(earlier for earlier in history if earlier != text), text]

    context.show_dialog(FilterPrompt(context.session, query, current, history, typed), closed)


def pick_field(
    context: ActionContext,
    title: str,
    query: Query,
    built_in: Sequence[str],
    in_use: Collection[str],
    choose: Callable[[str, str], None],
    notes: Mapping[str, str] | None = None,
) -> None:
    """Offer the built-in fields, then every metadata key and metric. `choose` gets the short and the full name."""
    from cube_tui.ui.dialogs.picker import Option, Picker

    session = context.session
    unfiltered = Query(paths=query.paths)
    full_names = {name: ALIASES.get(name, name) for name in built_in}

    def chosen(name: str, full_name: str) -> None:
        choose(name, full_name)
        context.update()

    async def look_for(name: str) -> None:
        """Read on until the field is found or ruled out, since a quick listing may leave some metadata out."""
        answer = await session.answer(ListFields(unfiltered, (name,)))
        while isinstance(answer, Fields) and answer.doubt:
            await asyncio.sleep(0.2)
            answer = await session.answer(ListFields(unfiltered, (name,)))
        if isinstance(answer, Fields):
            chosen(name, answer.resolved[0])
        elif isinstance(answer, Refused):
            context.say(answer.why, "warning")

    def start_looking(name: str) -> None:
        context.say(f"Looking for {name} in every episode…")
        context.screen.run_worker(look_for(name))

    async def unlisted(name: str) -> list[Option]:
        if name in full_names:
            return []
        return [Option(f"Look for {name} in every episode", "", partial(start_looking, name))]

    def note(name: str) -> str:
        parts = ((notes or {}).get(name), "in use" if name in in_use else "")
        return ", ".join(filter(None, parts))

    def arrived(answer: Answer) -> None:
        recorded = answer.recorded if isinstance(answer, Fields) else []
        full_names.update({short_name(name, recorded): name for name in recorded})
        options = [Option(name, note(name), partial(chosen, name, full)) for name, full in full_names.items()]
        context.show_dialog(Picker(title, options, unlisted))

    session.ask_before_more_keys(ListFields(unfiltered), arrived)
