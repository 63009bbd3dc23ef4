"""Reading ahead on other threads, which pays because the decoders release the GIL."""

import contextlib
import itertools
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    depth: Callable[[Result], int] | None = None,
) -> Generator[Result, None, None]:
    """`work` of each item, in order. The next few are computed while the caller uses one.

    `depth` says from the latest result how many to compute ahead; by default, `threads`. The
    first item, and any at depth 0, is done by the calling thread.
    """
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    waiting = iter(items)
    running: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        while True:
            if running:
                result = running.popleft().result()
            else:
                try:
                    item = next(waiting)
                except StopIteration:
                    return
                result = work(item)
            missing = (depth(result) if depth else threads) - len(running)
            if missing > 0:
                running += (pool.submit(work, item) for item in itertools.islice(waiting, missing))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def iterate_ahead(results: Generator[Result, None, None]) -> Generator[Result, None, None]:
    """The same results, each made while the caller uses the one before."""
    steps = map_ahead(lambda _: list(itertools.islice(results, 1)), itertools.count(), 1)
    with contextlib.closing(results), contextlib.closing(steps):
        while step := next(steps):
            yield step[0]


def take_turns(sources: list[Generator[Item, None, None]]) -> Generator[Item, None, None]:
    """The items of all sources, as they come. A source that waits holds up none of the others.

    Each is read by a thread of its own, which goes on only when its last item has been used.
    """
    arrivals: queue.SimpleQueue[tuple[Item, threading.Semaphore] | Exception | None]
    arrivals = queue.SimpleQueue()  # None says that a source has ended
    stopped = threading.Event()
    used = [threading.Semaphore(0) for _ in sources]

    def read(source: Generator[Item, None, None], turn: threading.Semaphore) -> None:
        try:
            with contextlib.closing(source):
                for item in source:
                    arrivals.put((item, turn))
                    turn.acquire()
                    if stopped.is_set():
                        break
            arrivals.put(None)
        except Exception as error:
            arrivals.put(error)

    for source, turn in zip(sources, used, strict=True):
        threading.Thread(target=read, args=[source, turn], daemon=True).start()
    try:
        n_open = len(sources)
        while n_open:
            try:
                arrival = arrivals.get(timeout=0.5)  # on Windows, an endless wait ignores Ctrl-C
            except queue.Empty:
                continue
            if isinstance(arrival, Exception):
                raise arrival
            if arrival is None:
                n_open -= 1
            else:
                yield arrival[0]
                arrival[1].release()
    finally:
        stopped.set()
        for turn in used:
            turn.release()


@contextlib.contextmanager
def collect_ahead(results: Iterable[Result]) -> Iterator[list[Result]]:
    """A list that another thread fills with the first results, until the block ends.

    An error only ends the list: the caller meets it again when it reads the rest.
    """
    from concurrent.futures import ThreadPoolExecutor

    collected: list[Result] = []
    ended = threading.Event()

    def collect() -> None:
        for result in results:
            collected.append(result)
            if ended.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        pool.submit(collect)
        try:
            yield collected
        finally:
            ended.set()


class Branch(Generic[Item]):
    """One of `branches`. Its length is a guess, by which a detector chooses its device."""

    def __init__(
        self, source: Iterator[Item], unread: list[deque[Item | Exception]], index: int, length: int
    ):
        self._source, self._unread, self._index, self._length = source, unread, index, length

    def __length_hint__(self) -> int:
        return self._length

    def __iter__(self) -> "Branch[Item]":
        return self

    def __next__(self) -> Item:
        mine = self._unread[self._index]
        if not mine:
            try:
                item = next(self._source)
            except StopIteration:
                raise
            except Exception as error:
                for unread in self._unread:
                    unread.append(error)
            else:
                for unread in self._unread:
                    unread.append(item)
        first = mine.popleft()
        if isinstance(first, Exception):
            raise first
        return first


def branches(items: Iterable[Item], count: int, length: int) -> list[Branch[Item]]:
    """As `itertools.tee`, which keeps dozens of items alive and gives an error to one branch."""
    source = iter(items)
    unread: list[deque[Item | Exception]] = [deque() for _ in range(count)]
    return [Branch(source, unread, index, length) for index in range(count)]
