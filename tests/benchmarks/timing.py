"""Fair timing: each contender in a process of its own, taking turns on the same cores."""

import os
import platform
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

# Lets the last contender's threads stop spinning.
PAUSE_SECONDS = 0.1
# A slow contender sits out the remaining rounds once it has been timed for this long.
BUDGET_SECONDS = 12

# Linux counts a parent's memory in its child's peak, so a small parent starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

_job = None


def own_process():
    return ProcessPoolExecutor(1, get_context("spawn"))


def _prepare(make_job):
    global _job
    _job = make_job()
    _job()


def _time_job():
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    _job()
    return time.perf_counter() - start


def in_turns(contenders, rounds):
    """Median warm seconds by name. Each contender is a function that makes the job to time."""
    times = {name: [] for name in contenders}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(own_process()) for name in contenders}
        for name, make_job in contenders.items():
            workers[name].submit(_prepare, make_job).result()
        for _ in range(rounds):
            for name, worker in workers.items():
                if sum(times[name]) < BUDGET_SECONDS:
                    times[name].append(worker.submit(_time_job).result())
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def run_python(*arguments):
    """The wall seconds and peak bytes of a fresh Python process."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def machine():
    from importlib.metadata import version

    from imgdenoise.engines.openvino_graph import ov

    core = ov.Core()
    return (
        f"{core.get_property('CPU', 'FULL_DEVICE_NAME').strip()}, {os.cpu_count()} threads, "
        f"{platform.system()}; torch {version('torch')}; OpenVINO {version('openvino')}, default "
        f"precision {core.get_property('CPU', 'INFERENCE_PRECISION_HINT').get_type_name()}"
    )
