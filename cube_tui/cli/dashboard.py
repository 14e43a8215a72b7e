"""The commands that open the dashboard."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from cube_tui.cli.errors import CommandError
from cube_tui.cli.hosts import find_suites, greet, options_for_a_host
from cube_tui.cli.options import module_names, sources_from, suite_options
from cube_tui.cli.output import complain, wants_ascii
from cube_tui.model.host_paths import host_named
from cube_tui.processes.spawn import start_service
from cube_tui.settings.folders import runs_folder, usual_result_folders


def _need_a_terminal(instead: str) -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise CommandError(f"the dashboard needs a terminal (over SSH: ssh -t). With none, use: {instead}")


def _find_results() -> list[str]:
    from cube_tui.cli.finding import find_result_folders

    return find_result_folders(os.getcwd())


def _open(args: argparse.Namespace, paths: Sequence[str] = (), modules: Sequence[str] = (), demo: bool = False) -> int:
    service = start_service()  # it reads its index while the dashboard is imported
    gc.disable()  # importing makes many objects and no garbage; the dashboard turns it on again
    from cube_tui.client.pipe import PipeClient

    host = getattr(args, "host", "")
    options = options_for_a_host(args) if host else suite_options(args)
    home = not (paths or modules or host)
    configured = [f"{one.name}:{path}" for one in getattr(args, "hosts", ()) for path in one.paths]
    paths = [*usual_result_folders(), *configured] if home else list(paths)
    poll = getattr(args, "poll", False)
    sources = sources_from(args, [*paths, runs_folder()], watch=True, poll=poll, suite_host=host)
    client = PipeClient(sources, service)
    from cube_tui.ui.app import START_THE_DEMO, run_dashboard
    from cube_tui.ui.setup import Setup

    host_runs = ""
    if host:
        host_runs, modules = find_suites(client, greet(client, sources, paths), args, options.python)
    elif any(map(host_named, paths)):
        greet(client, sources, paths)
    setup = Setup(
        client=client,
        paths=paths,
        modules=list(modules),
        find_results=_find_results if home else None,
        demo=demo,
        host_runs=host_runs,
        options=options._replace(python=sys.executable) if demo else options,
        rerun_on_save=getattr(args, "watch", False),
        ascii=wants_ascii(args),
        **{
            name: getattr(args, name)
            for name in ("theme", "configured_theme", "bell", "keys", "include_errors")
            if name in args
        },
    )
    farewell = run_dashboard(setup)
    if farewell == START_THE_DEMO:
        return command_demo(args)
    if farewell:
        complain(farewell.replace("Run cube-tui to", f"Run cube-tui watch {host_runs} to") if host else farewell)
    return 0


def command_home(args: argparse.Namespace) -> int:
    _need_a_terminal("cube-tui list, cube-tui test MODULE or cube-tui score PATH")
    return _open(args)


def command_run(args: argparse.Namespace) -> int:
    _need_a_terminal("cube-tui test MODULE")
    if getattr(args, "host", ""):
        return _open(args)
    from cube_tui.suites.discovery.cubes import mistyped
    from cube_tui.suites.discovery.projects import searching_once
    from cube_tui.suites.discovery.targets import expand

    with searching_once():
        names = expand(module_names(args))
        if "cluster" not in args and (mistake := mistyped(names, getattr(args, "python", ""))):
            raise CommandError(mistake)
    return _open(args, modules=names)


def command_watch(args: argparse.Namespace) -> int:
    _need_a_terminal("cube-tui score PATH")
    return _open(args, paths=args.paths)


def command_demo(args: argparse.Namespace) -> int:
    from cube_tui.demo.stage import staged_demo
    from cube_tui.suites.history.runs import recorded_runs

    _need_a_terminal("cube-tui test cube_tui.demo.debug")
    earlier = recorded_runs()
    with staged_demo() as demo:
        demo.ready.wait()  # so that its back-dated failures do not count as new
        args.rubric, args.scorer = [demo.rubric], ""
        try:
            return _open(args, paths=demo.paths, modules=demo.modules, demo=True)
        finally:
            _forget_runs(demo.modules[0], kept=earlier)


def _forget_runs(module: str, kept: Sequence[str]) -> None:
    """So that the demo's suite is not listed among real work."""
    import shutil

    from cube_tui.suites.history.runs import is_alive, recorded_runs

    for folder in {*recorded_runs()} - {*kept}:
        if folder.endswith(f"-{module}") and not is_alive(folder):
            shutil.rmtree(folder, ignore_errors=True)
