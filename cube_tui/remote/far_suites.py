"""On the far side: starts suites, which outlive the link, passes orders on to them, and reads how they stand."""

import os
import shlex
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from cube_tui.formats.journal.lock import is_alive
from cube_tui.protocol.answers import Done, Refused
from cube_tui.protocol.hosts import FindSuites, OrderSuite, ReadSuite, StartSuite, SuiteNames, SuiteResult
from cube_tui.protocol.messages import AnyAnswer, AnyRequest
from cube_tui.suites.discovery.targets import TargetError, aimed_at, expand
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import LaunchError, launch, send_order

_INSTALL_DASK = shlex.join([sys.executable, "-m", "pip", "install", "distributed"])


def _find(request: FindSuites) -> AnyAnswer:
    from cube_tui.suites.discovery.cubes import discover

    names = list(request.names)
    if request.every:
        found = discover(request.python)
        if found.error or not found.cubes:
            return Refused(found.error or f"no debug module was found in {found.python} or {os.getcwd()}")
        names += [cube.name for cube in found.cubes]
    for name in (names := expand(names)):
        aimed_at(name, SuiteOptions(python=request.python))  # so that none starts unless all can
    return SuiteNames(names)


def _start(request: StartSuite) -> AnyAnswer:
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in request.options.items()
    }
    if unknown := given.keys() - SuiteOptions._fields:
        return Refused(f"its cube-tui does not know the option {min(unknown)}")
    if given.get("cluster") and find_spec("distributed") is None:
        return Refused(f"--cluster needs Dask on the host too, of the cluster's version. There, run: {_INSTALL_DASK}")
    if not os.path.exists(request.folder):  # else this was sent again
        options = SuiteOptions()._replace(**given)
        launch(request.name, options, after=request.after, earlier=request.earlier, folder=request.folder)
    return Done()


def _order(request: OrderSuite) -> AnyAnswer:
    if is_alive(request.folder):  # nothing is written into a folder that no supervisor reads
        send_order(request.folder, request.do, **request.details or {})
    return Done()


def _read(request: ReadSuite) -> AnyAnswer:
    from cube_tui.formats.journal.reader import read_run

    alive = is_alive(request.folder)
    return SuiteResult(*read_run(request.folder, full=request.full), alive)


_WORK: dict[type, Callable[[Any], AnyAnswer]] = {
    FindSuites: _find,
    StartSuite: _start,
    OrderSuite: _order,
    ReadSuite: _read,
}


def _refusing(request: AnyRequest) -> AnyAnswer:
    try:
        return _WORK[type(request)](request)
    except (LaunchError, TargetError) as error:
        return Refused(str(error))


def work_for(request: AnyRequest) -> Callable[[], AnyAnswer] | None:
    return partial(_refusing, request) if type(request) in _WORK else None
