"""SGLang keeps its settings in globals, so each engine runs in a process of its own."""

import multiprocessing
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def in_own_process(work: Callable[[], Result]) -> Result:
    """A fork spares importing SGLang for each. Raises ChildProcessError if `work` fails."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def report() -> None:
        try:
            sender.send((work(), None))
        except (Exception, SystemExit) as error:
            sender.send((None, f"{type(error).__name__}: {error}"))

    process = context.Process(target=report)
    process.start()
    sender.close()
    try:
        result: Result
        result, failure = receiver.recv()
    except EOFError:
        failure = "its process died"
    process.join()
    if failure:
        raise ChildProcessError(failure)
    return result
