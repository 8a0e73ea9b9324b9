"""Lists sources in a child process, while the command loads its libraries and reads the store.

Over a large collection in which nothing has changed, each of the two is half of the run.
"""

import gc
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from earmark.errors import EarmarkError, ProcessError
from earmark.sources.listing import Listing, list_sources


@contextmanager
def listing_meanwhile(sources: Sequence[str]) -> Iterator[Callable[[], Listing]]:
    """Gives a function that waits for the listing."""
    command = [sys.executable, "-P", "-m", __name__, *sources]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:

        def result() -> Listing:
            assert child.stdout
            try:
                outcome: Listing | EarmarkError = pickle.load(child.stdout)
            except (EOFError, pickle.UnpicklingError) as error:
                raise ProcessError(
                    "The process that lists the files ended early. Check the machine's memory."
                ) from error
            if isinstance(outcome, EarmarkError):
                raise outcome
            return outcome

        try:
            yield result
        finally:
            child.kill()


def _outcome(sources: Sequence[str]) -> Listing | EarmarkError:
    try:
        return list_sources(sources)
    except EarmarkError as error:
        return error


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    gc.disable()  # a listing is many objects, and no garbage
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
        pickler = pickle.Pickler(output)
        pickler.fast = True  # nothing in it refers to itself, and looking doubles the time
        pickler.dump(_outcome(sys.argv[1:]))
