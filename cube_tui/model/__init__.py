"""This package holds the types that several subjects share: episodes, rows, runs, totals, fields and filters."""
