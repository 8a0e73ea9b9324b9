"""The child's side: load the bundle, then analyse files until the parent goes away."""

import contextlib
import os
import sys
import time
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path

from earmark.detection.bundle import load_bundle
from earmark.detection.detector import Detector
from earmark.errors import DecoderFailedError, EarmarkError
from earmark.processes.messages import ALIVE, READY, Job
from earmark.results import Analysis

_ALIVE_EVERY_S = 0.25


def serve(parent: Connection, bundle_folder: Path) -> None:
    try:
        detector = Detector(load_bundle(bundle_folder))
    except EarmarkError as error:
        parent.send(error)
        return
    parent.send(READY)
    while True:
        parent.send(_analyse(parent, detector, parent.recv()))


def _analyse(parent: Connection, detector: Detector, job: Job) -> Analysis | EarmarkError:
    reported = time.monotonic()

    def report() -> None:
        nonlocal reported
        if time.monotonic() - reported > _ALIVE_EVERY_S:
            parent.send(ALIVE)
            reported = time.monotonic()

    with open(recv_handle(parent), "rb") as file:
        try:
            return detector.analyse(
                file,
                name=job.name,
                options=job.options,
                max_duration_s=job.max_duration_s,
                on_progress=report,
            )
        except EarmarkError as error:
            return error
        except ConnectionError:
            raise
        except Exception as error:  # noqa: BLE001 - one odd file must not cost the process
            traceback.print_exc()
            return DecoderFailedError(
                f"The analysis of this file failed ({error!r}). Convert it to WAV or FLAC and try "
                "again. If it plays well elsewhere, please report it."
            )


if __name__ == "__main__":
    descriptor, folder, niceness = sys.argv[1:]
    os.nice(int(niceness))
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(descriptor)), Path(folder))
