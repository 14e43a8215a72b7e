"""A file's result is all that came of reading one file, or one folder that holds an episode."""

from msgspec import Struct

from cube_tui.model.row import Row
from cube_tui.model.run import RunRecord
from cube_tui.model.suite import SuiteRun

# These are the reasons for passing over a file that may have been meant to hold results.
EMPTY, BARELY_BEGUN = "it is empty, though named as results are", "it ends before its format can be told"


class FileNotes(Struct, omit_defaults=True, gc=False):
    """These notes are what a file holds apart from its rows. Most files have none."""

    errors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()  # These files belong to its episodes, and so are not episodes themselves.
    neighbours: tuple[str, ...] = ()  # These are the paths that it was read from and that lie outside it.
    runs: tuple[RunRecord, ...] = ()
    suite: SuiteRun | None = None


NO_NOTES = FileNotes()


class FileResult(Struct, array_like=True, gc=False):
    path: str
    stat_hash: int  # This is a hash of the file's size, times and inode.
    rows: list[Row] = []
    dependencies: tuple[
        tuple[str, int], ...
    ] = ()  # It was also read from these paths, each of which has its stat hash.
    notes: FileNotes | None = None
    passed_over: str = ""  # This says why it is no recording.
    half_written: bool = False
    volatile: bool = False  # It may change though no file does, so it must be read again soon.
    is_a_copy: bool = False  # A copy is read only if the user names it.
    resumed: bool = False  # It was read on from a bookmark, and must be read whole once it is quiet.
    # Copies share this digest of the bytes, taken after gzip is undone. It is 0 if no episode could be read.
    digest: int = 0
