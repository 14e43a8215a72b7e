"""`cube-tui serve` speaks the link's protocol on standard input and output, and ends when they close."""

import gc
import os
import signal
import time
from typing import NoReturn

from cube_tui.processes.spawn import import_numpy
from cube_tui.remote import messages
from cube_tui.service.far_end.streams import LinkEnded, StandardStreams
from cube_tui.service.own_process import resume_garbage_collection, take_standard_streams
from cube_tui.settings.folders import runs_folder


def _end(*_: object) -> NoReturn:
    raise LinkEnded


def main() -> NoReturn:
    gc.disable()  # Importing makes many objects and no garbage.
    incoming, outgoing = take_standard_streams(silence_errors=True)
    outgoing.write(messages.greeting(time.time()))
    streams = StandardStreams(incoming, outgoing)
    signal.signal(signal.SIGTERM, _end)
    try:
        streams.send(messages.Welcome(runs_folder()))
        streams.start()
        import_numpy()
        from cube_tui.service.far_end.session import serve

        resume_garbage_collection()
        serve(streams)
    except LinkEnded:
        pass
    except Exception as error:
        streams.send(messages.Failed(f"{type(error).__name__}: {error}"))
        os._exit(1)
    os._exit(0)  # A read that hangs must not keep the process alive.
