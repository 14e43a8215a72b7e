"""Our own record of a suite run: a folder that holds a journal of events."""

VERSION = 2
HEADER_TYPE = "cube-tui-journal"
JOURNAL = "journal.jsonl"
OUTPUT = "output.log"
PRINTED = "printed.log"  # the output of each step, which the journal points into
PRELOAD = "preload.json"  # the libraries that a spare process may load for the next run
LOCK = "lock"  # held while the run lives; holds the reason if the journal could not be written
CONTROL = "control.jsonl"
