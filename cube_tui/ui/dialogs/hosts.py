"""Naming a path on another machine to watch."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from cube_tui.model.host_paths import host_of, is_host_name
from cube_tui.model.hosts import settings_of
from cube_tui.protocol.hosts import Reconnect
from cube_tui.ui.dialogs.prompt import Prompt, common_start
from cube_tui.ui.state.session import Session


class HostPrompt(Prompt):
    """Naming a lost host again tries it at once."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete")]

    def __init__(self, session: Session) -> None:
        super().__init__("watch HOST:PATH: ", take=self._watch)
        self._session = session
        configured = [host.name for host in session.client.sources.hosts]
        self._known = list(dict.fromkeys([*configured, *(host.name for host in session.state.hosts)]))

    def on_mount(self) -> None:
        known = f" Tab completes {', '.join(self._known)}." if self._known else ""
        self.remark((f"As in gpu1:runs, for any host that ssh reaches with no question.{known}", "muted"))

    def action_complete(self) -> None:
        if fitting := [f"{name}:" for name in self._known if name.startswith(self.input.value)]:
            self.set_text(common_start(fitting))

    def _watch(self, text: str) -> str:
        session, text = self._session, text.strip()
        name = host_of(text) or text
        if not is_host_name(name):
            return "Write a host as ssh knows it, a colon and a path, as in gpu1:runs or me@gpu2:/data/logs"
        configured = [f"{name}:{path}" for path in settings_of(name, session.client.sources.hosts).paths]
        paths = configured if text in (name, f"{name}:") else [text]
        if not (paths or any(host.name == name for host in session.state.hosts)):
            return f"Add the path to watch there, as in {name}:runs"
        session.watch([*session.folders, *paths])
        session.ask(Reconnect(name))
        return ""
