"""What turns the plan of a cut into files: as audio, as video or as a timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from earmark.cutting.destinations import Destination
from earmark.cutting.options import CutOptions
from earmark.cutting.plan import PlannedFile
from earmark.cutting.render import Order
from earmark.cutting.selection import Found
from earmark.cutting.tags.tags import Tags
from earmark.cutting.time_map import CutFile, Piece
from earmark.exports.text import encodable
from earmark.intervals import within
from earmark.progress import Progress
from earmark.results import Notice


@dataclass(frozen=True)
class Job:
    """What a writer is to write, where, and within which limit."""

    planned: Sequence[PlannedFile]
    found: Found
    destination: Destination
    max_bytes: float
    on_progress: Progress


class Writer(Protocol):
    """Making one reads only the source's start, and refuses whatever cannot be written."""

    suffix: str
    media_type: str
    notices: list[Notice]  # writing may add to them

    def write(self, job: Job) -> list[CutFile]: ...


def orders_for(job: Job, options: CutOptions, tags: Tags, suffix: str) -> list[Order]:
    orders = []
    for number, file in enumerate(job.planned, 1):
        if options.split_at:
            own = tags.for_part(number, len(job.planned))
        elif options.as_clips:
            own = tags.for_clip()
        else:
            own = tags.for_joined(within(file.pieces, (0, job.found.extent[1])))
        create = partial(job.destination.create, file.stem + suffix)
        orders.append(Order(create, file.pieces, own.from_time(file.pieces[0][0], job.found.audio)))
    return orders


def files_of(job: Job, written: Sequence[list[Piece]], suffix: str) -> list[CutFile]:
    return [
        CutFile(
            name=file.stem + suffix,
            label=file.label and encodable(file.label),
            duration=pieces[-1].end,
            pieces=pieces,
        )
        for file, pieces in zip(job.planned, written, strict=True)
        if pieces
    ]
