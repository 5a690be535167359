"""Virtual time that stands still while something real, such as a model, is awaited."""

from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

from provingfleet.sandbox.virtual_time import run_virtual

T = TypeVar("T")


class Pauses:
    """The virtual loop gets a thread of its own, and the two threads take turns."""

    def __init__(self) -> None:
        self._wanted: SimpleQueue[tuple[Callable[[], Awaitable[Any]], Future[Any]] | None]
        self._wanted = SimpleQueue()

    def outside(self, work: Callable[[], Awaitable[T]]) -> T:
        """Await `work` on the loop that called `run`. The whole virtual world waits for it."""
        answer: Future[T] = Future()
        self._wanted.put((work, answer))
        return answer.result()

    async def run(self, main: Coroutine[Any, Any, T]) -> T:
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(run_virtual, main)
            result.add_done_callback(lambda _: self._wanted.put(None))
            wanted = self._wanted.get()
            try:
                while wanted:
                    work, answer = wanted
                    try:
                        answer.set_result(await work())
                    except Exception as error:
                        answer.set_exception(error)
                    wanted = self._wanted.get()
            finally:
                while wanted:  # The caller was cancelled, and the thread must be let go.
                    wanted[1].cancel()
                    wanted = self._wanted.get()
        return result.result()
