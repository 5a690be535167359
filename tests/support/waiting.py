"""Wait on a condition, never for a length of time."""

import asyncio
import inspect


async def eventually(check, what="the condition", *, timeout=60, interval=0.05):
    """Call `check`, sync or async, until it returns something true, and return that.

    An AssertionError means not yet, and the last one is shown if time runs out.
    """
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while True:
        try:
            last = check()
            if inspect.isawaitable(last):
                last = await last
            if last:
                return last
        except AssertionError as error:
            last = error
        if loop.time() > deadline:
            raise AssertionError(f"waited {timeout}s for {what}; last saw {last!r}")
        await asyncio.sleep(interval)
