"""The threads of one call. Results come in input order, so they never depend on the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from numbers import Integral
from typing import Self

import numba

from .._validation import Parameter, ParameterError


class OrderedThreadPool:
    """A thread pool whose tasks stop soon after the `with` block exits, as on Ctrl-C."""

    def __init__(self, n_jobs: int | None = None) -> None:
        core_count = min(numba.config.NUMBA_NUM_THREADS, os.process_cpu_count() or 1)
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ParameterError(
                t"{Parameter('n_jobs', n_jobs)} is not a number of threads. Use -1 for all cores."
            )
        self.count = (
            core_count if n_jobs is None else n_jobs if n_jobs > 0 else max(1, core_count + 1 + n_jobs)
        )
        self._executor = ThreadPoolExecutor(self.count, thread_name_prefix="brd")
        self._owner_thread = threading.get_ident()
        self._is_stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, exception: BaseException | None, _: object) -> None:
        self._is_stopped = True
        self._executor.shutdown(wait=False, cancel_futures=True)
        # If the signal arrives while numba boxes a result, Python wraps the interrupt in SystemErrors.
        while isinstance(exception, SystemError):
            exception = exception.__cause__
            if isinstance(exception, KeyboardInterrupt):
                raise exception from None

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`. A single item, or a call from one of the pool's threads, runs on the calling thread."""
        items = iter(items)
        first_items = list(islice(items, 2))
        is_serial = len(first_items) < 2 or self.count == 1 or threading.get_ident() != self._owner_thread
        futures: deque[Future[Result]] = deque()
        for item in chain(first_items, items):
            if self._is_stopped:
                raise CancelledError
            if is_serial:
                yield function(item)
                continue
            futures.append(self._executor.submit(function, item))
            if len(futures) > 4 * self.count:
                yield _wait_for_result(futures.popleft())
        while futures:
            yield _wait_for_result(futures.popleft())


def _wait_for_result[Result](future: Future[Result]) -> Result:
    while not future.done():
        wait([future], timeout=0.1)  # a wait without a timeout would miss Ctrl-C on Windows
    return future.result()
