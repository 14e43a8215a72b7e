"""What those who write an export and those who meet it again must agree on."""

SCORE_EXPORT = "cube-tui score"  # the suite that `score --junit` writes
EXPORTED_FROM = "exported_from"  # the metadata that names the recording behind one of its cases
