"""Batches and items as clients see them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from earmark.archive.schemas import RevisionKind
from earmark.exports import Format
from earmark.exports.timecode import TimecodeOptions
from earmark.options import Options
from earmark.results import Segment
from earmark.sources.starts import ClockOptions


class ItemState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (ItemState.QUEUED, ItemState.RUNNING)
LARGEST_INDEX = 2**31 - 1


class WebhookState(StrEnum):
    WAITING = "waiting"
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"


@dataclass(frozen=True)
class Order:
    """All that a new batch is given, apart from its files."""

    options: Options
    format: Format
    timeline: TimecodeOptions
    clock: ClockOptions = field(default_factory=ClockOptions)
    started_at: Sequence[str] = ()  # one for each item
    name: str | None = None
    keep: bool = False
    webhook_url: str | None = None
    webhook_secret: str | None = None


@dataclass(frozen=True)
class NewItem:
    name: str
    source: str | None = None  # without one, its audio is in the storage


@dataclass(frozen=True)
class QueueStatus:
    totals: dict[tuple[str, str], float]  # by measure and model
    workers: int
    waiting_items: dict[str, int]  # by the fault's code
    faulty_workers: dict[str, int]


@dataclass(frozen=True)
class Idempotency:
    key: str
    content_hash: str


class _Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ItemError(_Schema):
    code: str
    detail: str


class Item(_Schema):
    index: int
    name: str
    state: ItemState
    error: ItemError | None
    waiting: ItemError | None = None
    """The fault of the machine that holds up a queued item. It is tried again by itself."""
    source: str | None = None
    """Where the file lies, in a batch of `sources`."""
    recording: str | None = None
    """Its id in the archive, with `keep=true`."""
    corrected: bool = False
    """Someone has corrected it, confirmed it, or chosen another model for it."""


class ItemRevision(_Schema):
    """One save of an item's corrections."""

    id: str
    saved_at: datetime | None
    kind: RevisionKind
    totals: dict[str, float]
    applied: bool
    """Whether it is in force."""
    model: str | None = None
    """The one that was chosen. Null for a revision of the item's recording."""


class ItemRevisionPage(_Schema):
    revisions: list[ItemRevision]
    """Newest first."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class BatchSummary(_Schema):
    id: str
    state: Literal["queued", "running", "done"]
    """`done` once every item has ended, even if some failed or were cancelled."""
    progress: float
    """The share of items that have ended, from 0 to 1."""
    counts: dict[str, int]
    """Items per state."""
    created_at: datetime
    name: str | None = None


class Webhook(_Schema):
    url: str
    state: WebhookState
    """`waiting` for the batch to end, and `failed` once the last try has."""
    secret: str | None
    """Verifies this batch's calls. Null where the server has one secret for all."""


class Batch(BatchSummary):
    items: list[Item]
    webhook: Webhook | None = None


class BatchPage(_Schema):
    batches: list[BatchSummary]
    """Newest first."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class _Body(_Schema):
    model_config = ConfigDict(extra="forbid")


class BatchSources(_Body):
    sources: list[str] = Field(min_length=1, fail_fast=True)
    """Files, folders, and `s3://` objects or prefixes, all under `EARMARK_SOURCES`."""
    exclude: list[Annotated[str, Field(max_length=255)]] = Field([], max_length=100)
    """Shell patterns for files and folders to leave out, at any depth."""


class BatchChange(_Body):
    name: str | None = Field(max_length=200)


class Correction(_Body):
    index: int = Field(ge=0, le=LARGEST_INDEX)
    model: str
    segments: list[Segment] = Field(fail_fast=True)
    """In place of that model's own."""


class Corrections(_Body):
    corrections: list[Correction] = Field(fail_fast=True)
