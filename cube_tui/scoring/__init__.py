"""This package turns an episode and a rubric into a ScoreCard and a row, and holds the statistics on scores."""
