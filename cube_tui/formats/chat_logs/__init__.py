"""This package reads logs of chat messages, and joins the records that belong to one conversation."""
