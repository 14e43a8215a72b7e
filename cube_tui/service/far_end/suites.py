"""The far end starts suites, which outlive the link. It passes orders on to them, and reads how they stand."""

import os
import shlex
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from cube_tui.formats.journal.lock import is_alive
from cube_tui.protocol.answers import Answer, Done, Refused
from cube_tui.protocol.hosts import FindSuites, OrderSuite, ReadSuite, StartSuite, SuiteNames, SuiteResult
from cube_tui.protocol.requests import Request
from cube_tui.suites.discovery.targets import TargetError, expand, resolve_target
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import LaunchError, launch, send_order

_INSTALL_DASK = shlex.join([sys.executable, "-m", "pip", "install", "distributed"])


def _find(request: FindSuites) -> Answer:
    from cube_tui.suites.discovery.cubes import discover

    names = list(request.names)
    if request.every:
        found = discover(request.python)
        if found.error or not found.cubes:
            return Refused(found.error or f"no debug module was found in {found.python} or {os.getcwd()}")
        names += [cube.name for cube in found.cubes]
    names = expand(names)
    for name in names:
        resolve_target(name, SuiteOptions(python=request.python))  # This raises, so none starts unless all can.
    return SuiteNames(names)


def _start(request: StartSuite) -> Answer:
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in request.options.items()
    }
    if unknown := given.keys() - SuiteOptions._fields:
        return Refused(f"its cube-tui does not know the option {min(unknown)}")
    if given.get("cluster") and find_spec("distributed") is None:
        return Refused(f"--cluster needs Dask on the host too, of the cluster's version. There, run: {_INSTALL_DASK}")
    if not os.path.exists(request.folder):  # If the folder exists, this request has been sent before.
        options = SuiteOptions()._replace(**given)
        launch(request.name, options, after=request.after, earlier=request.earlier, folder=request.folder)
    return Done()


def _order(request: OrderSuite) -> Answer:
    if is_alive(request.folder):  # Nothing is written into a folder that no supervisor reads.
        send_order(request.folder, request.do, **request.details or {})
    return Done()


def _read(request: ReadSuite) -> Answer:
    from cube_tui.formats.journal.reader import read_run

    alive = is_alive(request.folder)
    return SuiteResult(*read_run(request.folder, full=request.full), alive)


_HANDLERS: dict[type, Callable[[Any], Answer]] = {
    FindSuites: _find,
    StartSuite: _start,
    OrderSuite: _order,
    ReadSuite: _read,
}


SUITE_REQUESTS = tuple(_HANDLERS)


def answer_suite_request(request: Request) -> Answer:
    try:
        return _HANDLERS[type(request)](request)
    except (LaunchError, TargetError) as error:
        return Refused(str(error))
