"""This package starts helper processes and shares work among them."""
