import time

TIMEOUT_SECONDS = 45


def until(condition):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
