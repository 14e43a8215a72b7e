"""The digests that earlier releases stored depend on how those releases read an episode, which is kept here."""

from cube_tui.model.episode import Episode, Status


def status_before_scales(episode: Episode) -> str:
    """Return the status that an episode had when any reward of 1 or more was a pass."""
    if episode.status is not Status.SCORED:
        return episode.status.value
    return "passed" if (episode.reward or 0) >= 1 else "failed"
