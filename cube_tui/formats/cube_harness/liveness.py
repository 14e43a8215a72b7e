"""Find out whether an unfinished episode is queued, running or dead. Its own heartbeat never moves, so is no help."""

import os
import time
from typing import Any

from cube_tui.model.episode import finite
from cube_tui.model.run import QUIET_SECONDS

_RAY_SILENCE_SECONDS = 100.0  # The driver writes a heartbeat every 30 seconds.
_JUST_WRITTEN_SECONDS = 3.0


def liveness(status: dict[str, Any], driver: dict[str, Any], last_write: float) -> tuple[str, str]:
    """Return `queued`, `running`, `stale` or `dead`, with the evidence for it."""
    now = time.time()
    queued = status.get("status") == "QUEUED"
    fate = "it never started" if queued else "it never finished"
    if status.get("ended_at") is not None:
        return "dead", "it was stopped while running"
    if driver.get("status") in ("COMPLETED", "INTERRUPTED"):
        return "dead", f"{fate}, and its experiment has ended"
    alive = driver_alive(driver)
    if alive is False and now - last_write > _JUST_WRITTEN_SECONDS:
        return "dead", f"{fate}, and the driver (pid {driver['pid']}) is gone"
    if not queued and (finite(status.get("started_at")) or now) < (finite(driver.get("started_at")) or 0):
        return "dead", f"{fate}, and the experiment has been restarted since"
    silence = now - max(last_write, finite(driver.get("last_heartbeat_at")) or 0)
    if not alive and silence > (_RAY_SILENCE_SECONDS if driver.get("mode") == "ray" else QUIET_SECONDS):
        host = f" on {driver['host']}" if driver.get("host") else ""
        return "stale", f"no recent sign of life from its driver{host}"
    return "queued" if queued else "running", ""


def driver_alive(driver: dict[str, Any]) -> bool | None:
    """Say whether the driver's process lives. Return None if that cannot be known, as on another host."""
    if driver.get("host") != os.uname().nodename or not isinstance(driver.get("pid"), int) or driver["pid"] <= 0:
        return None
    import psutil

    try:
        process = psutil.Process(driver["pid"])
        reused = process.create_time() > (finite(driver.get("started_at")) or time.time()) + 5
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.Error:
        return None
