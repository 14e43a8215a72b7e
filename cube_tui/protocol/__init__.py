"""This package holds the messages between a client and the service that reads and indexes recordings."""
