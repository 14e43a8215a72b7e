"""Pure scoring: from an episode and a rubric to a ScoreCard, aggregates and diffs."""
