"""The workers that one command uses, and the work that is out with them. Dask places it, and runs it again if lost."""

import itertools
import pickle
import queue
import time
import uuid
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from distributed import KilledWorker

from cube_tui.cluster import ClusterError, guest
from cube_tui.cluster.connection import Connection

Item = TypeVar("Item")
_Told = TypeVar("_Told", contravariant=True)
_MOST_LOSSES = 3
_STRAGGLER_SECONDS = 10.0


@dataclass(eq=False)
class Member:
    address: str
    name: str
    threads: int
    state: Literal["vetting", "vetted", "invited", "arrived", "ready", "out"] = "vetting"
    facts: Any = None  # what its guest's `vet` gave
    stay: Any = None  # the future that keeps its guest


@dataclass
class _Errand(Generic[Item]):
    item: Item
    work: bytes
    losses: int
    allowed: list[Member]
    future: Any
    member: Member | None = None  # that is doing it


class Listener(Protocol[_Told]):
    def on_unfit(self, member: Member, why: str) -> None: ...

    def on_said(self, member: Member, data: bytes) -> None: ...

    def on_gone(self, member: Member, had_arrived: bool) -> None:
        """The worker, or its guest."""

    def on_done(self, item: _Told, member: Member, result: bytes) -> None: ...

    def on_interrupted(self, item: _Told, member: Member) -> None:
        """It will be begun again."""

    def on_given_up(self, item: _Told, why: str) -> None: ...


class Crew(Generic[Item]):
    """The listener is called from `listen` and on its thread."""

    def __init__(self, address: str, patience: float, guest_class: type, settings: Any, listener: Listener[Item]):
        name = f"{guest_class.__module__}:{guest_class.__name__}"
        self._visit = guest.Visit(f"cube_tui_{uuid.uuid4().hex}", name, pickle.dumps(settings))
        self._connection = Connection(address, patience, self._visit)
        self._patience, self._listener = patience, listener
        self._members: dict[str, Member] = {}
        self._errands: dict[int, _Errand[Item]] = {}
        self._stranded: list[_Errand[Item]] = []  # until a worker is ready
        self._tickets = itertools.count(1)
        self._deserted_since: float | None = None
        self._ready_since: float | None = None
        self.has_counted = False

    def members(self, *states: str) -> list[Member]:
        return [member for member in self._members.values() if member.state in states]

    @property
    def threads(self) -> int:
        return sum(member.threads for member in self.members("ready"))

    @property
    def is_deserted(self) -> bool:
        """No worker can be used, nor is any on its way."""
        return self.has_counted and len(self.members("out")) == len(self._members)

    def has_gathered(self) -> bool:
        """The first workers that are ready wait a while for the others, so that a little work is spread too."""
        if not self.threads:
            return False
        self._ready_since = self._ready_since or time.monotonic()
        is_complete = not self.members("vetting", "invited", "arrived")
        return is_complete or time.monotonic() - self._ready_since > _STRAGGLER_SECONDS

    def insist_on_workers(self) -> None:
        """For as long as there is work to do."""
        if not self.is_deserted:
            self._deserted_since = None
        elif self._deserted_since is None:
            self._deserted_since = time.monotonic()
        elif time.monotonic() - self._deserted_since > self._patience:
            raise ClusterError(
                f"the Dask scheduler at {self._connection.address} had no {'usable ' * bool(self._members)}worker for "
                f"{self._patience:g} s; --cluster-timeout sets the limit"
            )

    def invite(self, member: Member) -> None:
        """Starts its guest. It gets work once the caller has set its state to `ready`."""
        member.state = "invited"
        member.stay = self._connection.submit(str(next(self._tickets)), [member.address], guest.stay, self._visit)

    def order(self, member: Member, order: Any) -> None:
        self._connection.order(member.address, order)

    def dismiss(self, member: Member) -> None:
        """Its guest leaves, and its work goes to the others."""
        member.state = "out"
        if member.stay:
            member.stay.release()
            member.stay = None
        for ticket, errand in list(self._errands.items()):
            if errand.member is member and not self._interrupt(ticket, member):
                continue
            if all(one.state == "out" for one in errand.allowed):
                self._stranded.append(self._take_back(ticket))

    def submit(self, item: Item, work: bytes, losses: int = 0, preferred: Member | None = None) -> None:
        ticket = next(self._tickets)
        ready = [preferred] if preferred and preferred.state == "ready" else self.members("ready")
        errand = _Errand(item, work, losses, ready, None)
        if not ready:
            self._stranded.append(errand)
            return
        addresses = [member.address for member in ready]
        errand.future = self._connection.submit(str(ticket), addresses, guest.do, self._visit.topic, ticket, work)
        self._errands[ticket] = errand

    def withdraw(self, item: Item) -> None:
        """A guest that is doing it finds that it is no longer wanted."""
        self._stranded = [errand for errand in self._stranded if errand.item is not item]
        for ticket in [ticket for ticket, errand in self._errands.items() if errand.item is item]:
            self._take_back(ticket)

    def item_of(self, ticket: int, member: Member) -> Item | None:
        """None if the work is no longer that worker's: what it says of it then does not count."""
        errand = self._errands.get(ticket)
        return errand.item if errand and errand.member is member else None

    def whereabouts(self, item: Item) -> tuple[int, Member] | None:
        found = ((ticket, one.member) for ticket, one in self._errands.items() if one.item is item and one.member)
        return next(found, None)

    def _take_back(self, ticket: int) -> _Errand[Item]:
        errand = self._errands.pop(ticket)
        errand.future.release()
        return errand

    def _interrupt(self, ticket: int, member: Member) -> bool:
        """Whether it is to be tried again. It may be what kills the workers."""
        errand = self._errands[ticket]
        errand.member = None
        errand.losses += 1
        if errand.losses < _MOST_LOSSES:
            self._listener.on_interrupted(errand.item, member)
            return ticket in self._errands
        why = f"{_MOST_LOSSES} workers were lost while they had it, the last being {member.name}"
        self._listener.on_given_up(self._take_back(ticket).item, why)
        return False

    def listen(self, seconds: float) -> None:
        """Acts on all that has come in, waiting this long for the first of it."""
        if self._stranded and self.threads:
            stranded, self._stranded = self._stranded, []
            for errand in stranded:
                self.submit(errand.item, errand.work, errand.losses)
        news = self._connection.news
        for number in range(1 + news.qsize()):
            try:
                kind, *details = news.get(timeout=0 if number else seconds)
            except queue.Empty:
                break
            if kind == "broken":
                raise ClusterError(*details)
            getattr(self, f"_on_{kind}")(*details)
        if self.has_counted and self._connection.is_lost:
            raise ClusterError(self._connection.lost)

    def _on_census(self, workers: dict[str, tuple[str, int]]) -> None:
        self.has_counted = True
        for address in self._members.keys() - workers.keys():
            self._lose(self._members.pop(address))
        for address in sorted(workers.keys() - self._members.keys(), key=workers.__getitem__):
            self._admit(address, *workers[address])

    def _admit(self, address: str, name: str, threads: int) -> None:
        self._members[address] = Member(address, name, threads)
        self._connection.vet(address)

    def _lose(self, member: Member) -> None:
        if member.state != "out":
            self._listener.on_gone(member, member.state in ("arrived", "ready"))
            self.dismiss(member)

    def _on_vetted(self, address: str, facts: Any, fault: str) -> None:
        if (member := self._members.get(address)) and member.state == "vetting":
            member.state, member.facts = "out" if fault else "vetted", facts
            if fault:
                self._listener.on_unfit(member, fault)

    def _on_raised(self, future: Any, error: BaseException) -> None:
        why = "the workers that had it were lost" if isinstance(error, KilledWorker) else repr(error)
        for member in [member for member in self._members.values() if member.stay is future]:
            self.dismiss(member)
            self._listener.on_unfit(member, why)
        for ticket in [ticket for ticket, errand in self._errands.items() if errand.future is future]:
            self._listener.on_given_up(self._take_back(ticket).item, why)

    def _on_event(self, address: str, kind: str, ticket: int, data: bytes) -> None:
        member = self._members.get(address)
        if ticket:
            if ticket in self._errands:
                self._on_errand(member, kind, ticket, data)
        elif member is None or member.state == "out":
            return
        elif kind == "said":
            self._listener.on_said(member, data)
        elif kind == "left":
            self._lose(member)
        elif member.state == "invited":
            member.state = "arrived"
        else:  # a worker came back at its old address between two censuses, and Dask ran its `stay` again
            self._lose(member)
            self._admit(address, member.name, member.threads)

    def _on_errand(self, member: Member | None, kind: str, ticket: int, data: bytes) -> None:
        errand = self._errands[ticket]
        if kind == "done" and member and errand.member is member:
            self._listener.on_done(self._take_back(ticket).item, member, data)
        elif kind == "took" and member and member.state == "ready":
            if errand.member:  # Dask knew of the loss before we did
                self._lose(errand.member)
            errand.member = member
        elif errand.member in (None, member):  # its guest has left, or is about to
            if member:
                self._lose(member)
            if ticket in self._errands:  # to Dask it is done, so it needs a new task
                self._stranded.append(self._take_back(ticket))

    def close(self) -> None:
        """Any guest that is still there then leaves."""
        self._connection.close()
