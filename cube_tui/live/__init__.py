"""Everything that happens over time: suites, watching, caching, and the table of episodes."""
