"""This package filters, sorts, groups and totals the episodes in the store."""
