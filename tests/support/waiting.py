import time


def eventually(probe, timeout=90):
    """Wait for a condition, never for a fixed time. Returns what the probe found."""
    give_up = time.monotonic() + timeout
    while not (found := probe()):
        assert time.monotonic() < give_up, f"still false after {timeout} s: {probe}"
        time.sleep(0.05)
    return found
