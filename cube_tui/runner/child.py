"""The process that holds a cube. It does what the supervisor says and reports over a pipe."""

import atexit
import contextlib
import ctypes
import faulthandler
import functools
import gc
import importlib
import importlib.machinery
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import discovery
from .benchmark import Bench, open_bench
from .breakpoints import advice, refusing
from .checks import ContextGuard, check_metadata, first_observations, reset_diff
from .episode import Abandoned
from .frames import Inspector
from .lockstep import Lockstep
from .main_thread import MainThread
from .own_code import OwnCode, package_of
from .preloading import Preloaded, Stale, preload_plan
from .printing import show_logs_of, tee_output
from .protocol import ProtocolError, uses_cube_standard
from .redaction import redact
from .remote_player import PLAYING, RemotePlayer
from .resources import ResourceTracker
from .stand_ins import IdlePlayer, repeating
from .swallowed import watch_raises
from .values import Event, describe_exception

STACK_SIGNAL = signal.SIGUSR2
_ORPHAN_GRACE_SECONDS = 120
_WIND_DOWN_SECONDS = 3
_INSIST_SECONDS = 1
_CONFIRMING_RESETS = 3


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.RLock()  # a signal handler may print while we send
        self._pid = os.getpid()

    @property
    def is_ours(self) -> bool:
        """A fork made by the cube must not speak for it."""
        return os.getpid() == self._pid

    def send(self, event: Event) -> None:
        if not self.is_ours:
            return
        line = json.dumps(event).encode() + b"\n"
        with self._lock, contextlib.suppress(OSError):
            while line:
                line = line[os.write(self._descriptor, line) :]


class Child:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.settings: Event = {}
        self.own = OwnCode()
        self.inspector = Inspector(self.own, self._advice)
        self.preloaded: Preloaded | None = None
        self.on_exception: Callable[[BaseException], None] = lambda _: None
        self._lockstep: Lockstep | None = None
        self.bench: Bench | None = None
        self.stage = "import"
        self.closing = threading.Event()
        self._sets_up_again = False
        self.main_thread = MainThread()
        self._opened = contextlib.ExitStack()
        self._closer = threading.Lock()  # taken, for good, by the thread that closes the benchmark
        self.threads: dict[int, threading.Thread] = {}
        self.openings: dict[int, Any] = {}  # by task: the first observation of its episode
        self.agents: dict[int, RemotePlayer] = {}

    def enter(self, stage: str) -> None:
        self.stage = stage
        self.channel.send({"type": "stage", "stage": stage})

    def _player(self) -> RemotePlayer | None:
        """The one whose code is running. A thread of the cube's own counts as an episode's only if that is alone."""
        agents = list(self.agents.values())
        return PLAYING.get() or (agents[0] if len(agents) == 1 else None)

    def on_text(self, text: str) -> None:
        if self.channel.is_ours and (player := self._player()):
            player.printed.add(text)

    def _on_raise(self, error: BaseException) -> None:
        if (player := self._player()) and not (player.raised and player.raised[-1] is error):
            player.raised.append(error)

    def _describe(self, error: BaseException) -> Event:
        return self.inspector.detail(describe_exception(error), error)

    def _advice(self) -> str:
        player = self._player()
        return advice(self.settings["name"], player.task if player else "")

    def _tell_imports(self, described: Event | None = None) -> None:
        """A module that could not be imported is only in the traceback."""
        files = [*self.own.loaded().values(), *(frame["file"] for frame in (described or {}).get("frames", ()))]
        self.channel.send({"type": "imported", "roots": sorted({package_of(file) for file in files})})

    def serve(self, settings: Event) -> None:
        self.settings, self.inspector.with_locals = settings, settings["locals"]
        sys.breakpointhook = refusing(self._advice)
        if settings["pdb"]:
            from .debugger import Debugger

            debugger = Debugger(self.own, lambda: self.channel.send({"type": "quit"}))
            sys.breakpointhook, self.on_exception = debugger.at_breakpoint, debugger.at_exception
        with self._last_act():
            module = self._load(settings["module"])
            self._tell_imports()
            show_logs_of(module.__name__.partition(".")[0])
            gc.freeze()  # what was imported is never garbage; scanning it at exit takes longer than a small suite
            infra = _load_infra(settings["infra"])
            ResourceTracker(self.channel.send).watch(infra)
            self._hold(self._opened.enter_context(open_bench(module, infra, self.enter)))
            if self._sets_up_again:
                self._set_up_again(module, infra)

    def _set_up_again(self, module: Any, infra: Any) -> None:
        self._opened.close()
        self.bench = None
        self._closer.release()
        if not self.closing.is_set():
            self.enter("install")
            self._hold(self._opened.enter_context(open_bench(module, infra, self.enter)))

    @contextlib.contextmanager
    def _last_act(self) -> Iterator[None]:
        """Then closes the benchmark, and reports what went wrong in either."""
        try:
            with self._opened:
                yield
        except Stale:
            self.channel.send({"type": "stale"})
            os._exit(0)
        except Abandoned:
            pass
        except BaseException as error:
            described = self._describe(error)
            self._tell_imports(described)
            with contextlib.suppress(Abandoned):
                if isinstance(error, Exception) and not isinstance(error, ProtocolError | SyntaxError):
                    self.on_exception(error)
            if isinstance(error, ModuleNotFoundError):
                described["message"] += f"; install it in {sys.executable}, or name another interpreter with --python"
            if isinstance(error, ProtocolError):
                described.update(traceback="", frames=[])
            stage = "make" if self.stage == "close" and self.bench is None else self.stage
            self.channel.send({"type": "stage_failed", "stage": stage, "error": described})
        self.channel.send({"type": "goodbye"})

    def _load(self, name: str) -> Any:
        self.enter("import")
        if self.preloaded:
            self.preloaded.check_libraries()
        finder = discovery.ModuleFinder()
        self.channel.send({"type": "environment", **finder.environment()})
        dotted = finder.resolve(name)
        sys.path[:0] = finder.project
        package = finder.locate(dotted.split(".")[0])
        source = package if package is None or os.path.isdir(package) else os.path.dirname(package)
        self.own.package = (source if package and package.endswith("/__init__.py") else package) or ""
        self.channel.send({"type": "located", "module": dotted, "source": source or "", "package": self.own.package})
        try:
            with self.preloaded.importing() if self.preloaded else contextlib.nullcontext():
                module = importlib.import_module(dotted)
        except ModuleNotFoundError as error:
            if f"{dotted}.".startswith(f"{error.name}."):
                raise ProtocolError(finder.not_found(name)) from None
            raise
        missing = [function for function in discovery.PROTOCOL if not callable(getattr(module, function, None))]
        if missing:
            raise ProtocolError(f"{dotted} does not define {' or '.join(missing)}")
        self.channel.send({"type": "preload", **preload_plan(self.own)})
        return module

    def _hold(self, bench: Bench) -> None:
        guard = ContextGuard(bench.context)
        tasks = [str(task.task_id) for task in bench.tasks]
        metadata_error = check_metadata(bench.config)
        self.bench = bench
        if not self._sets_up_again:
            watch_raises(self.own, self._on_raise)
        ready = {"tasks": tasks, "metadata_error": metadata_error, "uses_cube_standard": uses_cube_standard()}
        self.channel.send({"type": "ready", **ready})
        self.main_thread.serve()
        self._closer.acquire()
        # Abandoned tasks get a moment to close themselves before their benchmark goes.
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        for thread in list(self.threads.values()):
            thread.join(max(0, deadline - time.monotonic()))
        self._tell_imports()
        if warning := guard.warning():
            self.channel.send({"type": "warning", "message": warning})

    def _see_it_closed(self) -> None:
        """If an episode will not give the main thread back, this one closes the benchmark and ends the process."""
        if not self.main_thread.reclaim(_WIND_DOWN_SECONDS, _INSIST_SECONDS) and self._closer.acquire(blocking=False):
            with self._last_act():
                pass
            atexit._run_exitfuncs()
            _end_orphans()
            os._exit(0)

    def listen(self, descriptor: int) -> None:
        pending = b""
        while chunk := os.read(descriptor, 65536):
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                self._obey(json.loads(line))
        # The supervisor is gone, so nobody else will clean up.
        _ORPHANED.set()
        self._obey({"do": "close"})
        time.sleep(_ORPHAN_GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)

    def _obey(self, order: Event) -> None:
        action, job = order["do"], order.get("job", -1)
        if action == "ping":
            for late, ident in order["threads"]:
                with contextlib.suppress(Exception):
                    self.channel.send({"type": "frames", "job": late, "frames": self.inspector.frames_of_thread(ident)})
            self.channel.send({"type": "pong"})
        elif action == "close":
            for running in list(self.agents):
                self._abandon(running)
            if not self.closing.is_set():
                self.closing.set()
                self.main_thread.finish()
                if self.bench is None:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                else:
                    threading.Thread(target=self._see_it_closed, daemon=True).start()
        elif action == "set_up_again":
            self._sets_up_again = True
            self.main_thread.finish()
        elif action == "abandon":
            self._abandon(job)
        elif action in ("play", "reset_check"):
            if action == "play":
                self.agents[job] = self._new_player(order)
            if action == "play" and order["serial"]:
                self.main_thread.submit(lambda: self._work(order))
            else:  # `cube test`, too, checks resets on threads of their own
                self.threads[job] = threading.Thread(target=self._work, args=(order,), daemon=True)
                self.threads[job].start()
        elif player := self.agents.get(job):
            player.orders.put(order)

    def _new_player(self, order: Event) -> RemotePlayer:
        assert self.bench is not None
        kind = IdlePlayer if order.get("idle") else RemotePlayer
        player = kind(self.channel.send, order, self.inspector, self.openings)
        player.task, player.on_exception = str(self.bench.tasks[order["task"]].task_id), self.on_exception
        if "lockstep" in order:  # a process is asked for this once
            player.lockstep = self._lockstep = self._lockstep or Lockstep(order["lockstep"])
        return player

    def _abandon(self, job: int) -> None:
        player, thread = self.agents.get(job), self.threads.get(job)
        if player is None or player.abandoned:
            return
        player.abandoned = True
        player.orders.put({"do": "continue"})
        if thread is None:
            self.main_thread.interrupt(lambda: job in self.agents and player.is_in_the_episode())
        elif player.is_in_the_episode():  # breaks a loop in Python code
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Abandoned))

    def _check_reset(self, task: Any, context: Any, order: Event) -> str:
        """The episode's own reset serves as the first of the two, which saves booting one more VM or browser."""
        seen = [self.openings.pop(order["task"])] if order["task"] in self.openings else []
        fresh = first_observations(task, context, 2 - len(seen), order["together"])
        diff = reset_diff(*seen, *fresh)
        if not (diff and seen):
            return diff
        # The episodes may have changed the benchmark. Or the reset is random, and could then agree once by chance.
        for _ in range(_CONFIRMING_RESETS):
            if again := reset_diff(*fresh, *first_observations(task, context, 1, together=False)):
                return again
        message = f"{task.task_id} now resets alike each time, but not as it did before the episodes: {diff}"
        self.channel.send({"type": "warning", "message": " ".join(redact(message).split())[:600]})
        return ""

    def _work(self, order: Event) -> None:
        assert self.bench is not None
        job, task = order["job"], self.bench.tasks[order["task"]]
        self.channel.send({"type": "thread", "job": job, "ident": threading.get_ident()})
        PLAYING.set(self.agents.get(job))
        try:
            if order["do"] == "play":
                stands_in = "script" in order or order.get("idle")
                own = functools.partial(self.bench.module.make_debug_agent, task.task_id)
                self.bench.play(task, self.agents[job], repeating(order.get("script", []), own) if stands_in else None)
            else:
                diff = self._check_reset(task, self.bench.context, order)
                self.channel.send({"type": "reset_checked", "job": job, "diff": redact(diff)})
        except Abandoned:
            pass
        except BaseException as error:
            failure = {"type": "failure", "phase": "reset", "step": 0, "error": self._describe(error)}
            self.channel.send({**failure, "job": job})
        finally:
            PLAYING.set(None)
            self.agents.pop(job, None)
            self.channel.send({"type": "job_end", "job": job})
            self.threads.pop(job, None)


_ORPHANED = threading.Event()


def _end_orphans() -> None:
    if _ORPHANED.is_set():
        os.killpg(0, signal.SIGKILL)


def _load_infra(name: str) -> Any:
    if not name:
        return None
    module, _, attribute = name.partition(":")
    infra = getattr(importlib.import_module(module), attribute)
    return infra() if callable(infra) else infra


def _cache_bytecode_of_installed_code_only() -> None:
    """Bytecode is keyed by whole seconds and size, so a quick edit of equal length would run the old code."""
    loader = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if path.startswith((sys.prefix + "/lib", sys.base_prefix + "/lib")):
            write(self, path, data, **options)

    setattr(loader, "set_data", set_data)  # noqa: B010


def _first_order(descriptor: int) -> Event | None:
    with open(descriptor, "rb", buffering=0, closefd=False) as pipe:  # unbuffered, so the next ones stay in it
        line = pipe.readline()
    return json.loads(line) if line else None


def main(settings: str, *descriptors: str) -> None:
    events, orders, stacks = map(int, descriptors)
    for descriptor in (events, orders, stacks):
        os.set_inheritable(descriptor, False)
    # Both work without the GIL, so they also show a hang in C code.
    faulthandler.enable(stacks)
    faulthandler.register(STACK_SIGNAL, stacks)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _cache_bytecode_of_installed_code_only()
    child, given = Child(Channel(events)), json.loads(settings)
    if not given.get("pdb"):  # what is typed and shown there is not to be recorded
        tee_output(child.on_text)
    if "preload" in given:
        child.preloaded = Preloaded(given["preload"])
        if not (given := _first_order(orders)):
            os._exit(0)
    child.channel.send({"type": "hello", "ident": threading.get_ident()})
    threading.Thread(target=child.listen, args=(orders,), daemon=True).start()
    child.serve(given)
    _end_orphans()
