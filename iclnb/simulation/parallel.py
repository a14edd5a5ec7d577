"""Threads and progress bars.

Work is cut into pieces of fixed size, each piece runs on one thread, and results are combined in
order. This keeps elementwise steps parallel too, and makes sums independent of the thread count.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
import torch
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Piece = TypeVar("Piece")
Value = TypeVar("Value")

_controller = cache(ThreadpoolController)


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Stop NumPy's own threads from competing with those of `thread_map`."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


def thread_map(function: Callable[[Piece], Value], pieces: Sequence[Piece]) -> Iterator[Value]:
    """Like `map`, on `torch.get_num_threads()` threads."""
    threads = min(torch.get_num_threads(), len(pieces))
    if threads <= 1:
        yield from map(function, pieces)
        return
    with ThreadPoolExecutor(threads) as executor:
        yield from executor.map(function, pieces)


def progress_bar(show: bool, description: str, unit: str, total: int | None = None) -> tqdm:
    """A bar on stderr that appears only once the work has taken two seconds."""
    # The outermost bar stays when it is done: erasing it leaves an empty red strip in a notebook.
    return tqdm(
        desc=description, unit=f" {unit}", total=total, disable=not show, delay=2, leave=None
    )
