"""This package reaches hosts over the user's own ssh. The far end reads and scores, and this side mirrors its rows."""
