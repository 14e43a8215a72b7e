"""Those who write an export and those who read it again must agree on these names."""

SCORE_EXPORT = "cube-tui score"  # `score --junit` gives its suite this name.
EXPORTED_FROM = "exported_from"  # This key of an exported case's metadata names the recording behind it.
