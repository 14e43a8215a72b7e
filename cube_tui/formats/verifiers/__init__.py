"""verifiers, which wrote `results.jsonl` up to 0.3 and has written `traces.jsonl` since 0.2."""
