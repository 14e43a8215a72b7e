"""This module has moved into `client`."""

from cube_tui.client.scorer_needs import choose_episodes, has_scored_terms, names_recorded_fields, without_scored_terms

__all__ = ["choose_episodes", "has_scored_terms", "names_recorded_fields", "without_scored_terms"]
