"""Turns parsed arguments into the settings that the layers below take."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cube_tui.cli.errors import CommandError
from cube_tui.settings.folders import annotations_file
from cube_tui.suites.options import SuiteOptions

if TYPE_CHECKING:
    from cube_tui.protocol.requests import Sources


def suite_options(args: argparse.Namespace) -> SuiteOptions:
    given = {name: getattr(args, name) for name in SuiteOptions._fields if name in args}
    return SuiteOptions(**given, tasks=tuple(getattr(args, "task", ())))


def module_names(args: argparse.Namespace) -> list[str]:
    names = list(args.modules)
    if args.all:
        from cube_tui.suites.discovery.cubes import discover

        found = discover(getattr(args, "python", ""))
        if found.error or not found.cubes:
            raise CommandError(found.error or f"no debug module was found in {found.python} or the current folder")
        names += [cube.name for cube in found.cubes]
    if not names:
        raise CommandError("name a module, or use --all. `cube-tui list` shows what there is")
    return list(dict.fromkeys(names))


def sources_from(args: argparse.Namespace, paths: Sequence[str], **more: Any) -> "Sources":
    from cube_tui.model.measure import Measure
    from cube_tui.protocol.requests import SCORER_SECONDS, Sources

    return Sources(
        paths=tuple(paths),
        rubrics=tuple(getattr(args, "rubric", ())),
        layouts=tuple(getattr(args, "layout", ())),
        scorer=getattr(args, "scorer", ""),
        scorer_seconds=getattr(args, "scorer_timeout", SCORER_SECONDS),
        scorer_python=getattr(args, "scorer_python", ""),
        scorer_workers=getattr(args, "scorer_workers", 0),
        keep_scores=getattr(args, "keep_scores", False),
        measure=Measure.from_options(getattr(args, "metric", ""), getattr(args, "pass_at", None)),
        index_megabytes=0 if getattr(args, "no_cache", False) else getattr(args, "index_megabytes", None),
        annotations=annotations_file(getattr(args, "annotations", "")),
        cluster=getattr(args, "cluster", "") if args.command == "score" else "",  # a dashboard's is for its suites
        cluster_seconds=getattr(args, "cluster_timeout", 0.0),
        hosts=getattr(args, "hosts", ()),
        **more,
    )
