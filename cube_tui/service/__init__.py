"""This package wires the parts together, and answers a client's requests."""
