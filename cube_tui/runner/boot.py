"""Start the runner in an interpreter that has no cube-tui, without exposing the packages beside it."""

import sys


def main() -> None:
    import os

    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("this is Python " + sys.version.split()[0] + ", and cubes need 3.12 or later")

    import importlib
    import importlib.util

    name = "_cube_tui_runner"
    spec = importlib.util.spec_from_file_location(name, folder + "/__init__.py", submodule_search_locations=[folder])
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    arguments = sys.argv[1:]
    del sys.argv[1:]
    importlib.import_module(name + "." + arguments[0]).main(*arguments[1:])


if __name__ == "__main__":
    main()
