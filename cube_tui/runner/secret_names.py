"""This module has moved into `redaction`."""

from .redaction.secret_names import is_secret, is_secret_name, may_name_a_secret

__all__ = ["is_secret", "is_secret_name", "may_name_a_secret"]
