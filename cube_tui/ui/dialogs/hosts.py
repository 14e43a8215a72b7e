"""This prompt asks for a path to watch on another machine."""

import contextlib
import signal
import sys
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from cube_tui.model.hosts import settings_of
from cube_tui.model.paths import host_of, is_host_name
from cube_tui.protocol.answers import Answer
from cube_tui.protocol.hosts import AwaitHosts, HostStates, Reconnect
from cube_tui.remote.signing_in import sign_in
from cube_tui.ui.dialogs.prompt import Prompt, common_start
from cube_tui.ui.state.session import Session


class HostPrompt(Prompt):
    """Naming a lost host again tries it at once, and naming none tries all that are lost."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete")]

    def __init__(self, session: Session) -> None:
        super().__init__("watch HOST:PATH: ", accept=self._watch)
        self._session = session
        configured = [host.name for host in session.client.sources.hosts]
        self._known = list(dict.fromkeys([*configured, *(host.name for host in session.state.hosts)]))

    def on_mount(self) -> None:
        text = "As in gpu1:runs."
        if self._known:
            text += f" Tab completes {', '.join(self._known)}."
        if lost := self._lost():
            text += f" Enter alone tries {', '.join(lost)} again."
        self.remark((text, "muted"))

    def _lost(self) -> list[str]:
        return [host.name for host in self._session.state.hosts if host.phase == "lost"]

    def action_complete(self) -> None:
        if fitting := [f"{name}:" for name in self._known if name.startswith(self.input.value)]:
            self.set_text(common_start(fitting))

    def _watch(self, text: str) -> str:
        session, text = self._session, text.strip()
        if not text:
            for name in self._lost():
                _connect(self.app, session, name)
            return ""
        name = host_of(text) or text
        if not is_host_name(name):
            return "Write a host as ssh knows it, a colon and a path, as in gpu1:runs or me@gpu2:/data/logs"
        configured = [f"{name}:{path}" for path in settings_of(name, session.client.sources.hosts).paths]
        paths = configured if text in (name, f"{name}:") else [text]
        if not (paths or any(host.name == name for host in session.state.hosts)):
            return f"Add the path to watch there, as in {name}:runs"
        session.watch([*session.folders, *paths])
        _connect(self.app, session, name)
        return ""


def _connect(app: App[Any], session: Session, name: str) -> None:
    """Connect to a host. If ssh turns out to have a question, the dashboard lends it the terminal."""

    def tried(answer: Answer) -> None:
        if not (isinstance(answer, HostStates) and any(host.needs_answer for host in answer.hosts)):
            return
        previous = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C belongs to ssh for now.
        with app.suspend(), contextlib.suppress(OSError):
            print(f"Signing in to {name}", file=sys.__stdout__, flush=True)
            if socket := sign_in(settings_of(name, session.client.sources.hosts)):
                session.ask(Reconnect(name, socket))
        signal.signal(signal.SIGINT, previous)

    session.ask(Reconnect(name))
    session.ask(AwaitHosts(only=name), tried)
