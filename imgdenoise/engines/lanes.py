"""Threads that each run a network on their own share of the cores.

On a small image, much of the work cannot be spread over cores, so several go side by side.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

COUNT = min(4, os.cpu_count() or 1)

_this_thread = threading.local()


def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(COUNT, initializer=setattr, initargs=(_this_thread, "lanes", COUNT))


def sharing_the_cores() -> int:
    """How many threads, this one included, are meant to run networks at once."""
    return int(getattr(_this_thread, "lanes", 1))
