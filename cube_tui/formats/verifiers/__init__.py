"""This package reads verifiers' rollouts: `results.jsonl` up to version 0.3, and `traces.jsonl` since 0.2."""
