"""tau2-bench: a run's settings, tasks and simulations in one object, or with the simulations in a folder beside it."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.records import Record, RecordErrors, records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, plain_fields, task_id, to_int, to_str, unix_time
from cube_tui.formats.record_reader import FileState, RecordReader
from cube_tui.formats.tau.simulation import Setting, episode_of
from cube_tui.model.episode import Episode
from cube_tui.model.run import RunRecord
from cube_tui.text import call_text

_SIMULATIONS = "simulations"
_HEADER = "results.json"
_SIMULATION_KEYS = ("task_id", "termination_reason", "reward_info")
_DISCARDED = "hallucination_discarded"
_REQUEST_LOG = re.compile(r"(.*)/artifacts/task_.+/sim_[^/]+/llm_debug/[^/]+")
_TO_THE_MICROSECOND = re.compile(r".*:\d\d\.\d{6}.*")


class Tau2Reader(RecordReader):
    name = "tau2-bench"
    records_path = _SIMULATIONS
    numbers_trials = True

    def claims(self, path: str, shape: Shape) -> bool:
        first = mappings(shape.root.get(_SIMULATIONS))[:1]
        return (
            {"agent_info", "environment_info"} <= mapping(shape.root, "info").keys()
            or any("task_id" in simulation and "termination_reason" in simulation for simulation in first)
            or (shape.form != "object" and shape.has(*_SIMULATION_KEYS))
            or _is_simulation(shape.root)
            or _is_request_log(path, shape.root)
        )

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        root = shape.root if shape else {}
        if _is_request_log(source.path, root):
            return iter(())
        if _is_simulation(root):
            return self._read_one(source)
        if root and not root.get(_SIMULATIONS) and source.stat(_folder_beside(source)):
            return self._read_folder(source)
        return super().read(source)

    def read_context(self, source: Source) -> Setting:
        header: dict[str, Any] = {}
        shape = shape_of(source)
        for _ in records(source, _SIMULATIONS, header) if shape and shape.root else ():
            if {"timestamp", "info", "tasks"} <= header.keys():
                break
        return _setting(header, source.path, source)

    def episode(self, record: Record, source: Source, context: Setting) -> Episode:
        return episode_of(record.value, context, source.full)

    def _read_folder(self, source: Source) -> Iterator[Episode]:
        setting, folder, faults = _setting(source.json(), source.path, source), _folder_beside(source), RecordErrors()
        names = sorted(name for name in source.names(folder) if name.endswith(".json") and not name.startswith("."))
        file_state = FileState(setting)
        for name in names:
            source.parts.append(path := os.path.join(folder, name))
            try:
                simulation = source.json(path)
                with source.within(path):
                    episode = episode_of(simulation, setting, source.full)
            except Exception as error:
                faults.add(cause_of(error) if isinstance(error, Corrupt) else f"{name}: {cause_of(error)}")
            else:
                file_state.assign_id(episode, 0, self.numbers_trials)
                yield episode
        source.errors += faults.messages

    def _read_one(self, source: Source) -> Iterator[Episode]:
        folder, header = os.path.dirname(source.path), {}
        if os.path.basename(folder) == _SIMULATIONS:
            with contextlib.suppress(Corrupt):  # it is reported where it is read itself
                header = source.optional_json(os.path.join(os.path.dirname(folder), _HEADER))
        episode = episode_of(source.json(), _setting(header, folder, None), source.full)
        FileState(None).assign_id(episode, 1)
        yield episode


def _is_simulation(root: dict[str, Any]) -> bool:
    return all(key in root for key in _SIMULATION_KEYS)


def _is_request_log(path: str, root: dict[str, Any]) -> bool:
    """With `--verbose-logs`, a request of the agent, the user or a judge is kept below its run's results."""
    found = "call_name" in root and _REQUEST_LOG.fullmatch(path)
    return bool(found and any(os.path.exists(os.path.join(found[1], _HEADER + end)) for end in ("", ".gz")))


def _folder_beside(source: Source) -> str:
    return os.path.join(os.path.dirname(source.path), _SIMULATIONS)


def _setting(header: dict[str, Any], run: str, source: Source | None) -> Setting:
    """With a source, the run is recorded there."""
    info, tasks = mapping(header, "info"), mappings(header.get("tasks"))
    agent, user, environment = (mapping(info, f"{name}_info") for name in ("agent", "user", "environment"))
    arguments = shown_settings({**mapping(agent, "llm_args"), "retrieval": info.get("retrieval_config")})
    if arguments.get("temperature") == 0:  # the default
        del arguments["temperature"]
    scaffold = to_str(agent.get("implementation"))
    model = to_str(agent.get("llm") or mapping(info, "audio_native_config").get("model"))
    scaffold = call_text(scaffold, dict(sorted(arguments.items()))) if arguments else scaffold
    domain, began = to_str(environment.get("domain_name")) or Tau2Reader.name, to_str(header.get("timestamp"))
    folder, excluded = os.path.dirname(run), ""
    if os.path.basename(folder) == _DISCARDED:
        run = os.path.join(os.path.dirname(folder), _HEADER)
        excluded = "tau2-bench discarded it and ran it again, as the simulated user made something up"
    elif source is not None:
        settings = {name: info.get(name) for name in ("num_trials", "max_steps", "max_errors", "seed", "git_commit")}
        settings |= {
            "llm_args": agent.get("llm_args"),
            "user_model": user.get("llm"),
            "user_args": user.get("llm_args"),
        }
        source.runs.append(
            RunRecord(
                path=run,
                settings=shown_settings(settings),
                planned=len(tasks) * max(0, to_int(info.get("num_trials")) or 0) or None,
                started=unix_time(header.get("timestamp")),
            )
        )
    return Setting(
        run=run,
        # A run has no id, but a reviewed or regraded copy keeps the time at which it began.
        run_id=f"tau2-bench {began} {domain} {model} {scaffold}" if _TO_THE_MICROSECOND.fullmatch(began) else run,
        excluded=excluded,
        domain=domain,
        model=model,
        agent=scaffold,
        policy=to_str(environment.get("policy")),
        solo=user.get("implementation") == "dummy_user",
        metadata=plain_fields({"user_model": user.get("llm")}),
        tasks={task_id(task.get("id")): task for task in tasks},
    )
