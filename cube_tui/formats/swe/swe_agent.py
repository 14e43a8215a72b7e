"""SWE-agent's `.traj` files."""

import contextlib
import os
import re
from collections import defaultdict, deque
from typing import Any

from cube_tui.formats.chat.messages import add_messages, call_from
from cube_tui.formats.chat.steps import Call, Chat
from cube_tui.formats.io.decoding import Corrupt, parse_json
from cube_tui.formats.io.shape import Shape
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, plain_fields, sum_known, to_int, to_str
from cube_tui.formats.swe.run_folders import instance_named_by
from cube_tui.formats.swe.trajectory import (
    Parsed,
    TrajectoryReader,
    root_of,
    set_aside,
    show_patch,
    stop_at_limit,
    stop_with_error,
)
from cube_tui.model.episode import Episode, Failure, Status, finite

_EXIT = re.compile(r"exit_\w+|early_exit")
_LIMITS = ("exit_cost", "exit_context", "exit_format", "exit_total_execution_time", "exit_command_timeout")
_ERRORS = ("exit_error", "exit_environment_error", "early_exit")
_SETTINGS = ("temperature", "top_p", "per_instance_cost_limit", "per_instance_call_limit")
_ATTEMPT = re.compile(r"attempt_(\d+)")
# MODEL__DATA__CONFIG__t-0.00__p-0.95… before version 1, and CONFIG__MODEL__t-0.00__p-1.00… since.
_MODEL_IN_FOLDER = re.compile(r"(.+?)__.+__t-[\d.]+__p-.*__install-\d.*|.+?__(.+?)__t-[\d.]+__p-.*")


class SweAgentReader(TrajectoryReader):
    name = "swe-agent"

    def claims(self, path: str, shape: Shape) -> bool:
        root = next(iter(mappings(shape.root.get("attempts"))), shape.root)
        steps = mappings(root.get("trajectory"))
        if steps and {"action", "observation", "response", "thought"} <= steps[0].keys():
            return True
        stats = mapping(root, "info", "model_stats")
        is_named_so = path.endswith((".traj", ".traj.gz"))
        return "trajectory" in root and (is_named_so or "tokens_sent" in stats or "replay_config" in root)

    def parse(self, source: Source) -> Parsed:
        root, path = root_of(source), source.path
        instance, folder = instance_named_by(path), os.path.dirname(path)
        # With a retry loop, each attempt has a folder, and the instance's own file gets the one that was chosen.
        attempt = _ATTEMPT.fullmatch(os.path.basename(folder))
        episode = self.begin(folder if attempt else path, instance)
        choosing = "trajectory" not in root and "attempts" in root
        root = (mappings(root["attempts"]) or [{"trajectory": []}])[-1] if choosing else root
        info, stats, model = mapping(root, "info"), mapping(root, "info", "model_stats"), _model_config(root)
        _add_other_attempts(episode, root)
        _add_steps(episode, root, Chat(episode.steps))
        in_folder = _MODEL_IN_FOLDER.fullmatch(os.path.basename(episode.run))
        episode.model = to_str(model.get("name") or (in_folder and (in_folder[1] or in_folder[2])))
        episode.source_status = to_str(info.get("exit_status"))
        episode.cost = finite(stats.get("instance_cost"))
        episode.tokens = to_int(sum_known(stats.get("tokens_sent"), stats.get("tokens_received")))
        episode.metrics = plain_fields({"api_calls": stats.get("api_calls")})
        about = {"exit_status": info.get("exit_status"), "agent_version": info.get("swe_agent_version")}
        episode.metadata |= plain_fields(about)
        patch = to_str(info.get("submission"))
        show_patch(episode, patch)
        if attempt or choosing or not (episode.source_status or patch):
            episode.status = Status.INCOMPLETE
            episode.reason = "it is an attempt, and one is yet to be chosen" if attempt else "it has not ended"
        else:
            _end(episode, bool(patch.strip()))
        if choosing or "attempts" in root:
            names = [name for name in source.names(folder) if _ATTEMPT.fullmatch(name)]
            source.parts += [os.path.join(folder, name, os.path.basename(path)) for name in names]
        return Parsed(episode, patch if "submission" in info else None, {key: model.get(key) for key in _SETTINGS})


def _end(episode: Episode, submitted: bool) -> None:
    """After most errors it submits what it has, and that may yet resolve the instance."""
    why = found[0] if (found := _EXIT.search(episode.source_status)) else ""
    if why in _LIMITS:
        stop_at_limit(episode, why)
    elif why == "exit_api" or why in _ERRORS:
        failure = Failure(why, next((step.text for step in reversed(episode.steps) if step.role == "agent"), ""))
        stop_with_error(episode, failure, Status.PROVIDER_ERROR if why == "exit_api" else Status.ERROR)
        if submitted:
            episode.status, episode.error = Status.UNSCORED, None


def _model_config(root: dict[str, Any]) -> dict[str, Any]:
    config = root.get("replay_config")
    if isinstance(config, str):
        with contextlib.suppress(Corrupt):
            config = parse_json(config.encode(errors="replace"))
    agent = mapping(config, "agent")
    return mapping(next(iter(mappings(agent.get("agent_configs"))), agent), "model")


def _add_other_attempts(episode: Episode, root: dict[str, Any]) -> None:
    """Those that a retry loop did not choose ran in environments of their own, and led to no submission."""
    chosen = to_int(mapping(root, "info").get("best_attempt_idx"))
    if chosen is None:
        return
    for number, attempt in enumerate(mappings(root.get("attempts"))):
        if number != chosen:
            _add_steps(episode, attempt, Chat(episode.steps).sub_agent(f"attempt {number}, not chosen"))
    set_aside(episode.steps)


def _add_steps(episode: Episode, root: dict[str, Any], chat: Chat) -> None:
    """`trajectory` has every step. `history` lacks those that were refused, but has the prompts and the calls."""
    steps = root.get("trajectory")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise Corrupt("trajectory must be a list of objects")
    history = [message for message in mappings(root.get("history")) if not message.get("is_demo")]
    replies: dict[tuple[str, str], deque[dict[str, Any]]] = defaultdict(deque)
    for message in history:
        if message.get("role") == "assistant":
            replies[_said(message)].append(message)
    opening = next((place for place, message in enumerate(history) if message.get("role") == "assistant"), None)
    add_messages(chat, history[:opening])
    uses_functions = any(message.get("tool_calls") for message in history)
    for step in steps:
        action, text = _said(step)
        reply = replies[action, text].popleft() if replies.get((action, text)) else {}
        calls = [call_from(call)._replace(id="") for call in mappings(reply.get("tool_calls"))[:1]]
        if action and not calls and not _EXIT.fullmatch(action):
            calls = [Call("", "bash" if uses_functions else action.split()[0], {"command": action})]
        thoughts = (to_str(block.get("thinking")) for block in mappings(reply.get("thinking_blocks")))
        raw = {key: value for key, value in step.items() if key not in ("query", "messages")}  # all that went before
        made = chat.turn(
            text or to_str(step.get("response")) * (not calls), calls, reasoning="\n".join(thoughts), raw=raw
        )
        if calls:
            chat.result("", step.get("observation"))
            made[0].seconds = finite(step.get("execution_time"))
        elif step.get("observation"):
            chat.message("environment", step["observation"])
    episode.answer = chat.answer


def _said(step: dict[str, Any]) -> tuple[str, str]:
    return to_str(step.get("action")).strip(), to_str(step.get("thought")).strip()
