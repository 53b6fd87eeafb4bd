"""Running jobs so that the network never waits for a file to be read or written."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np

from imgdenoise.batch.jobs import Job, Record, Settings
from imgdenoise.batch.task import Task
from imgdenoise.denoiser import Denoiser
from imgdenoise.engines import lanes

# A picture above this size has the memory to itself.
LARGE_BYTES = 150_000_000
# In a batch of many files, pictures up to this size are denoised side by side.
SMALL_BYTES, MANY_FILES = 3_000_000, 16


def run(
    planned: list[Job | Record],
    denoiser: Denoiser,
    settings: Settings,
    on_progress: Callable[[int, float], None] = lambda index, done: None,
) -> Iterator[Record]:
    """Yield a record for each item. `on_progress` gets a job's index and the share of it done.

    A fault in one file is that file's record. Only a fault in the denoiser's settings is raised.
    """
    yield from (item for item in planned if isinstance(item, Record))
    tasks = [Task(item, settings) for item in planned if isinstance(item, Job)]
    saving: deque[Future[Record]] = deque()
    loading: Future[None] | None = None
    settings_work = False
    with ThreadPoolExecutor(1) as reader, lanes.pool() as workers:
        for index, task in enumerate(tasks):
            loading.result() if loading else task.load()
            large, loaded = task.nbytes > LARGE_BYTES, task.nbytes > 0
            overlap = not large and index + 1 < len(tasks)
            loading = reader.submit(tasks[index + 1].load) if overlap else None

            small = task.nbytes <= SMALL_BYTES and len(tasks) >= MANY_FILES
            if side_by_side := small and settings_work:
                saving.append(workers.submit(_denoise_and_save, task, denoiser))
            else:
                task.denoise(denoiser, partial(on_progress, index))
                if loaded and not settings_work:
                    if task.record.status == "failed":
                        # An unknown model or device fails on any image: say so once, and stop.
                        denoiser.run(np.zeros((8, 8, 3), np.uint8), 25)
                    settings_work = True
                if overlap:
                    saving.append(workers.submit(task.save))
            on_progress(index, 1.0)

            most_waiting = lanes.COUNT * (2 if small else 1) if overlap else 0
            while saving and (len(saving) > most_waiting or saving[0].done()):
                yield saving.popleft().result()
            if not (overlap or side_by_side):
                yield task.save()


def _denoise_and_save(task: Task, denoiser: Denoiser) -> Record:
    task.denoise(denoiser, lambda done: None)
    return task.save()
