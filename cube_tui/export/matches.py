"""This module writes a search's hits as JSON."""

from typing import Any

from cube_tui.search.messages import FoundHit


def match_json(found: FoundHit) -> dict[str, Any]:
    row, hit = found.row, found.hit
    return {
        "path": row.path,
        "id": row.id,
        "step": hit.step,
        "role": hit.role,
        "snippet": hit.snippet,
        "match": hit.match,
        "part": hit.part,
        "run": row.run_name,
        "host": row.host,
        "status": row.status.value,
    }
