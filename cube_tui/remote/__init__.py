"""Hosts over the user's own ssh. The far side reads, watches and scores; this side mirrors its rows."""
