"""Read what a log's header says of its run."""

import json
import zlib
from collections.abc import Iterable
from typing import Any, Literal

from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.inspect.headline import headline_of
from cube_tui.formats.io.values import mapping, mappings, plain_fields, sum_known, to_int, to_str, unix_time
from cube_tui.model.run import RunRecord
from cube_tui.text import literal, shorten

_LONGEST_ARGUMENT = 40
_LONGEST_LABEL = 200
# These change how a model is reached, or which trial is drawn, and not what is measured.
_INCIDENTAL_SETTINGS = frozenset(
    {"max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections", "adaptive_connections"}
    | {"batch", "cache", "cache_prompt", "extra_headers", "seed"}
)
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_SETTINGS = ("epochs", "epochs_reducer", "limit", "fail_on_error", "retry_on_error", "score_on_error")
_STATES: dict[str, Literal["running", "finished"]] = {"started": "running", "success": "finished"}


class Header:
    """A header holds all of a log but its samples: the task, the model, the plan and the results."""

    def __init__(self, document: dict[str, Any], path: str) -> None:
        self._document, self.path = document, path
        spec = mapping(document, "eval")
        self._eval = spec
        self.task, self.model = to_str(spec.get("task")), to_str(spec.get("model"))
        self.task_id, self.eval_set_id = to_str(spec.get("task_id")), to_str(spec.get("eval_set_id"))
        self.status = to_str(document.get("status")) or "started"
        self.invalidated = document.get("invalidated") is True
        self.complete = self.status == "success" and not self.invalidated  # Inspect retries any other log.
        self.headline = headline_of(document)
        results = mappings(mapping(document, "results").get("scores"))
        self.has_unscored = any(score.get("unscored_samples") for score in results)
        self.task_args, self.variant = mapping(spec, "task_args"), variant_of(spec)
        self.agent = self._agent()
        self.metadata = _labels(spec.get("metadata"))
        self.created = unix_time(spec.get("created"))
        passed = spec.get("task_args_passed", spec.get("task_args"))
        # A log and its retries share this key.
        self.retry_key = f"inspect {self.task_id} {_digest([self.task, self.model, passed])}"
        # A retry starts from the totals of the log that it takes up, so they hold what its samples no longer show.
        totals = mapping(document, "stats", "model_usage").values()
        self.spent = sum_known(*[mapping(usage).get("total_cost") for usage in totals])
        self.log_id = to_str(spec.get("eval_id") or spec.get("run_id"))
        self.attempted_at = (self.created or 0.0) + self._revision() / 1000

    def _revision(self) -> int:
        """Rank the copies of a log. One that was recovered, scored again or invalidated keeps the original's time."""
        revision = 0
        if self.status != "started":
            revision += 1
        if self._document.get("results"):
            revision += 1
        if self.invalidated:
            revision += 2
        if self.path.rpartition(".")[0].endswith(("-recovered", "-scored")):
            revision += 1
        return revision

    def _generation(self) -> dict[str, Any]:
        return mapping(self._eval, "model_generate_config") | mapping(self._document, "plan", "config")

    def _agent(self) -> str:
        """Name the solvers, with the arguments, model settings, limits and models for other roles that were given."""
        steps = mappings(mapping(self._document, "plan").get("steps"))
        if not steps and self._eval.get("solver"):
            steps = [{"solver": self._eval["solver"], "params": self._eval.get("solver_args")}]
        given = [pair for step in steps for pair in mapping(step.get("params_passed", step.get("params"))).items()]
        given += [(name, value) for name, value in self._generation().items() if name not in _INCIDENTAL_SETTINGS]
        # These can choose the weights themselves, as a local model's path does.
        model_args = mapping(self._eval, "model_args").items()
        given += [
            (name, value)
            for name, value in model_args
            if shown_settings({name: True}) and name not in _INCIDENTAL_SETTINGS
        ]
        given += [pair for pair in mapping(self._eval, "config").items() if pair[0] in _LIMITS and pair[1] is not None]
        given += [(role, _model_of(model)) for role, model in mapping(self._eval, "model_roles").items()]
        names = "+".join(to_str(step.get("solver")) for step in steps)
        return f"{names}({_arguments(given)})" if given else names

    @property
    def planned(self) -> int | None:
        """Return how many episodes the eval set out to run, if that is known."""
        results = mapping(self._document, "results")
        if self.status == "success" and (total := to_int(results.get("total_samples"))):
            # After an eval was drained, computing its metrics again shrinks the total to the samples that ran.
            if results.get("logged_samples") is not None:
                total = max(total, self._selected or 0)
            return total - len(mappings(mapping(results, "early_stopping").get("early_stops")))
        return self._selected

    @property
    def _selected(self) -> int | None:
        """Return the number of selected samples times the number of epochs, if that is known."""
        dataset, config = mapping(self._eval, "dataset"), mapping(self._eval, "config")
        ids = dataset.get("sample_ids")
        if isinstance(ids, list):
            samples: int | None = len(ids)
        elif config.get("limit") or config.get("sample_id"):
            samples = None
        else:
            samples = to_int(dataset.get("samples"))
        # Some shards may not have been merged yet.
        samples = to_int(mapping(self._eval, "shards").get("sample_count")) or samples
        return samples and samples * (to_int(config.get("epochs")) or 1)

    def record(self, run: str) -> RunRecord:
        config = mapping(self._eval, "config")
        limits = {key: value for key, value in config.items() if key in _SETTINGS or key.endswith("_limit")}
        settings = {key: self._eval.get(key) for key in ("task", "task_version", "task_args", "tags", "eval_set_id")}
        record = RunRecord(
            path=run,
            name=self.task.rpartition("/")[2],
            settings=shown_settings(
                {key: value for key, value in settings.items() if value} | limits | self._generation()
            ),
            planned=self.planned,
            state=_STATES.get(self.status, "interrupted"),
            started=self.created and self.attempted_at,
            variant=self.variant,
            spent=self.spent,
        )
        if record.state == "finished":
            record.updated = unix_time(mapping(self._document, "stats").get("completed_at")) or 0.0
        if self.headline.value is not None:
            record.reported, record.reported_as = self.headline.value, self.headline.name
            record.reported_metric = self.headline.source
            record.caveat = (
                "it counts samples that were since invalidated" if self.invalidated else self.headline.caveat
            )
        if self.status == "success" and record.planned and mapping(self._document, "results"):
            record.declared["episodes"] = record.planned
        return record

    def ending(self, recorded: int, died: bool = False) -> str:
        """Describe how a log ended, for one that did not end in success."""
        fate = "its process has died" if died else "it is running or was killed"
        ending = f"has no end: {fate}" if self.status == "started" else f"ended as {self.status}"
        cause = shorten(to_str(mapping(self._document, "error").get("message")), 200)
        if cause:
            ending += f" ({cause})"
        count = f"{recorded} of {self.planned}" if self.planned else str(recorded)
        return f"the run {ending}; {count} episodes are recorded"


def variant_of(task: dict[str, Any]) -> str:
    return _arguments(mapping(task, "task_args").items())


def _labels(metadata: Any) -> dict[str, Any]:
    """Every episode repeats what the task and the eval were given, so only short values are kept."""
    return {key: value for key, value in shown_settings(metadata).items() if len(str(value)) <= _LONGEST_LABEL}


def _model_of(role: Any) -> str:
    return "+".join(to_str(one.get("model")) for one in mappings(role if isinstance(role, list) else [role]))


def _digest(value: Any) -> str:
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"


def _arguments(pairs: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(f"{name}={_argument(name, value)}" for name, value in sorted(pairs, key=lambda pair: pair[0]))


def _argument(name: str, value: Any) -> str:
    """Return a text for the value that is short, free of credentials, and different for different values."""
    text = literal(json.loads(json.dumps(value, sort_keys=True)), _LONGEST_ARGUMENT + 1)
    plain = len(text) <= _LONGEST_ARGUMENT and shown_settings({name: value}) == plain_fields({name: value})
    return text if plain else f"#{_digest(value)}"
