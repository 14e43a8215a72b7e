"""Start-up prepares all that a service can have before NumPy is imported, which takes a tenth of a second."""

from cube_tui.ingest.cache_file import open_database
from cube_tui.ingest.pools import pool_for
from cube_tui.ingest.read import ReadJob
from cube_tui.ingest.roots import Roots
from cube_tui.ingest.scoring_config import ScoringFiles
from cube_tui.ingest.walk import walk
from cube_tui.ingest.workers import MAX_FILES_PER_JOB, MIN_FILES_FOR_WORKERS
from cube_tui.protocol.requests import Sources
from cube_tui.store.schema import may_hold


class ServiceStartup:
    def __init__(self, sources: Sources, roots: Roots | None = None, scoring_files: ScoringFiles | None = None) -> None:
        self.sources = sources
        self.roots = roots or Roots(sources.paths)
        self.scoring_files = scoring_files or ScoringFiles(sources)
        self.scoring_stamps = self.scoring_files.stat_hashes()
        self.scoring_config = self.scoring_files.load()
        self.database = open_database(self.roots.real, sources.index_megabytes)
        self.pool = pool_for(sources, self.roots.real)
        self.may_fork = False  # A library call starts no process.

    def start_reading(self) -> None:
        """Give the workers their first jobs at once, if nothing is cached and so every file must be read."""
        self.may_fork = True
        if self.scoring_config.scorer or self.pool.is_remote or may_hold(self.database, self.roots.real):
            return
        paths = list(dict.fromkeys(next(walk(self.roots.real)).paths))
        if len(paths) < MIN_FILES_FOR_WORKERS:
            return
        share = min(MAX_FILES_PER_JOB, len(paths) // self.pool.size)
        for number, worker in enumerate(self.pool.free_workers()):
            job = ReadJob(paths[number * share :][:share], named=self.roots.real, cache_calls=self.database.available)
            self.pool.submit(worker, self.scoring_config, job)
