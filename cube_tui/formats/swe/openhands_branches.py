"""The events of the OpenHands SDK form a tree, and the conversation is the path from its root to one leaf."""

from typing import Any

from cube_tui.formats.io.decoding import label, mapping

_ROOT = "__root__"
_NEVER_THE_LEAF = ("ConversationStateUpdateEvent", "ConversationErrorEvent")


def abandoned_in(events: list[Any], state: dict[str, Any]) -> set[int]:
    """Return the places of the events that the conversation went back on.

    `state` is the saved state, if there is one. Without a leaf from it, the conversation leads to the last event.
    """
    nodes = [mapping(event) for event in events]
    if not any(node.get("parent_id") for node in nodes):
        return set()
    places = {label(node.get("id")): place for place, node in enumerate(nodes)}
    end = len(nodes)
    if state.get("execution_status") == "running":  # the state is saved after the events, and may lag behind them
        state = {}
    if state.get("head_is_empty") is True:
        return set(range(end))
    place = places.get(label(state["leaf_event_id"])) if state.get("leaf_event_id") else None
    if place is None:
        place = max((place for place, node in enumerate(nodes) if node.get("kind") not in _NEVER_THE_LEAF), default=-1)
        end = place + 1
    abandoned = set(range(end))
    while place in abandoned:
        abandoned.remove(place)
        parent = label(nodes[place].get("parent_id"))
        if parent == _ROOT:
            break
        place = places.get(parent, place - 1) if parent else place - 1  # older events follow one another
    return abandoned
