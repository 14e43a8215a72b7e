"""This package reads the trajectories of coding agents, and joins them with the verdicts in SWE-bench's reports."""
