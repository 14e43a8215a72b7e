"""A long log on a host grows and is rewritten, and its rows and digest are those of the file."""

import chats
from cube_tui.client.local import LocalClient
from cube_tui.protocol.requests import ListRuns, Query, Sources
from recordings import write
from waiting import until
from watching import Watch


def episodes(start, stop):
    return chats.lines(chats.episode(number) for number in range(start, stop))


def test_its_rows_stay_whole(boxes):
    path = write(boxes.far / "runs/log.jsonl", episodes(0, 1000))
    with Watch("gpu1:runs") as watch:

        def shows(count, stale=False):
            wanted = [(f"t{number}", stale) for number in range(count)]
            until(lambda: [(row.id, row.stale) for row in watch.rows()] == wanted)

        shows(1000)
        write(path, episodes(0, 1)[:20])
        shows(1000, stale=True)
        write(path, episodes(0, 900))
        shows(900)
        with open(path, "a") as file:
            file.write(episodes(900, 1600))
        shows(1600)


def test_its_digest_crosses_the_link(boxes):
    for folder in (boxes.far / "runs", "runs"):
        write(f"{folder}/long.jsonl", episodes(0, 2500)), write(f"{folder}/short.jsonl", episodes(0, 1))
    with LocalClient(Sources(paths=("gpu1:runs", "runs"))) as client:
        client.answer(ListRuns(Query()))
        digests = {True: {}, False: {}}
        for segment in client._service.store.table.segments:
            for path, digest in zip(segment.paths.values(), segment.state["digest"], strict=True):
                digests[bool(segment.host)][path.rpartition("/")[2]] = digest
    assert digests[True] == digests[False] and len({0, *digests[True].values()}) == 3
