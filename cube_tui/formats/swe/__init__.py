"""Coding agents' trajectories, and SWE-bench's reports."""

NOT_JOINED = "no verdict was joined: "
