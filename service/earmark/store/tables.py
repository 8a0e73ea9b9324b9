"""The store's tables as they are today. Every change to them needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

# A batch is `receiving` during its upload, then `accepted`, and `deleted` until it is swept away.
RECEIVING, ACCEPTED, DELETED = "receiving", "accepted", "deleted"

batches = sa.Table(
    "earmark_batches",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("format", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("content_hash", sa.Text),
    sa.Column("name", sa.Text),
    sa.Column("keep", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("webhook_url", sa.Text),
    sa.Column("webhook_secret", sa.Text),  # only one that was made for this batch
    sa.Column("webhook_state", sa.Text),
    # An item has been corrected, so it never expires.
    sa.Column("corrected", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("earmark_batches_by_owner", "owner", "id"),
    sa.Index("earmark_batches_by_key", "owner", "idempotency_key", unique=True),
)

items = sa.Table(
    "earmark_items",
    metadata,
    sa.Column("batch_id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("error", sa.JSON(none_as_null=True)),
    sa.Column("ended_at", sa.Double),
    sa.Column("has_audio", sa.Boolean, nullable=False),
    sa.Column("source", sa.Text),  # a path or an s3:// URL, in place of uploaded audio
    sa.Column("job_id", sa.Text),  # the one DBOS workflow that may run it; any, if null
    sa.Column("turn", sa.Integer, nullable=False, server_default="0"),
    sa.Column("fault", sa.JSON(none_as_null=True)),  # why it waits
    sa.Column("recording_id", sa.Text),
    sa.Column("sound", sa.Text),  # a hash of that recording's waveform when the item ended
    sa.Index("earmark_items_by_audio", "has_audio", "state"),
    sa.Index("earmark_items_by_turn", "state", "turn"),
)

# `store/encoding.py` describes the document and the arrays' data.
analyses = sa.Table(
    "earmark_analyses",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# Scores, peaks and the like, a row for each chunk of time.
arrays = sa.Table(
    "earmark_arrays",
    metadata,
    sa.Column("analysis", sa.ForeignKey(analyses.c.number, ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("start", sa.Double, primary_key=True),
    sa.Column("end", sa.Double, nullable=False),
    sa.Column("hop", sa.Double, nullable=False),
    sa.Column("dtype", sa.Text, nullable=False),
    sa.Column("width", sa.Integer, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

results = sa.Table(
    "earmark_results",
    metadata,
    sa.Column("batch_id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("analysis", sa.ForeignKey(analyses.c.number), nullable=False, index=True),
)

# Every save of an item's corrections.
item_revisions = sa.Table(
    "earmark_item_revisions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),  # also the item's ETag, while it is the last
    sa.Column("batch_id", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("saved_at", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("totals", sa.JSON, nullable=False),
    sa.Column("segments", sa.JSON, nullable=False),
    sa.Index("earmark_item_revisions_by_item", "batch_id", "position", "number"),
)

workers = sa.Table(
    "earmark_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
    sa.Column("fault", sa.Text),  # the code of what keeps it from working
)

# An item that ends adds rows here, in the same transaction, so it counts once and locks nothing
# that other workers need. The sweep folds them into `totals`.
increments = sa.Table(
    "earmark_increments",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("measure", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)

# Running sums for /metrics.
totals = sa.Table(
    "earmark_totals",
    metadata,
    sa.Column("measure", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)
# Compared byte by byte, so that both databases sort and page alike.
_Ordered = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _part_of_recording() -> sa.Column[int]:
    key = sa.ForeignKey("earmark_recordings.number", ondelete="CASCADE")
    return sa.Column("recording", sa.Integer, key, primary_key=True, autoincrement=False)


# What searches, reports and an index's comparison read. They scan it, so its rows stay narrow.
recordings = sa.Table(
    "earmark_recordings",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),  # a hash of the owner, source and part
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("folded_name", _Ordered, nullable=False),
    sa.Column("source", sa.LargeBinary),  # bytes, as paths are; null for an upload
    sa.Column("part", sa.Text, nullable=False),  # range, track and channel; empty for the whole
    sa.Column("stamp", sa.Text, nullable=False),  # differs once the source has been touched
    sa.Column("trail", sa.Text, nullable=False),  # the folders and disks above the source
    sa.Column("modified_at", sa.Double, nullable=False),
    sa.Column("content_hash", sa.Text, nullable=False),
    sa.Column("bundle", sa.Text, nullable=False),
    sa.Column("standard", sa.Boolean, nullable=False),  # as `index` analyses today
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("corrected", sa.Boolean, nullable=False),
    sa.Column("duration_ms", sa.BigInteger, nullable=False),
    sa.Column("longest_ms", sa.BigInteger, nullable=False),  # its longest segment
    sa.Column("music_under_speech_ms", sa.BigInteger, nullable=False),
    sa.Column("totals", sa.Text, nullable=False),  # JSON: seconds per label, with corrections
    sa.Column("name_key", sa.Text, nullable=False, server_default=""),  # a hash of owner and name
    sa.Column("track", sa.Text, nullable=False, server_default=""),  # that of `index --track`
    # Only batches know its source, so it plays only while that lies under EARMARK_SOURCES.
    sa.Column("gated", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("unlabelled_ms", sa.BigInteger, nullable=False, server_default="0"),
    # These are null where no start is known.
    sa.Column("started_ms", sa.BigInteger),  # since 1970, of the first sample that was analysed
    sa.Column("started_from", sa.Text),
    sa.Column("zone", sa.Text),
    sa.Column("feed", sa.LargeBinary),
    sa.Column("doubled", sa.LargeBinary),  # its own name's feed, if its start has two readings
    sa.Column("settings", sa.Text, nullable=False, server_default=""),  # JSON: its clock and level
    sa.Index("earmark_recordings_by_start", "zone", "started_ms", "duration_ms"),
    sa.Index("earmark_recordings_by_name", "name_key"),
    sa.Index("earmark_recordings_by_id", "id", unique=True),
    sa.Index("earmark_recordings_by_identity", "identity", unique=True),
    sa.Index("earmark_recordings_by_content", "content_hash"),
)

# The totals again, a row per label, for filtering and sorting. A named sound has a row only where
# it was heard.
label_totals = sa.Table(
    "earmark_label_totals",
    metadata,
    _part_of_recording(),
    sa.Column("label", _Ordered, primary_key=True),
    sa.Column("total_ms", sa.BigInteger, nullable=False),
    sa.Column("longest_ms", sa.BigInteger, nullable=False),
    # It is a named sound, and so not among the recording's `totals`.
    sa.Column("named", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("earmark_label_totals_by_label", "label", "recording", "total_ms", "longest_ms"),
    sqlite_with_rowid=False,
)
IS_USUAL = ~label_totals.c.named
sa.Index(
    "earmark_label_totals_usual",
    *label_totals.c["label", "recording"],
    sqlite_where=IS_USUAL,
    postgresql_where=IS_USUAL,
)

# The named sounds that a bundle listens for in every recording.
named_sounds = sa.Table(
    "earmark_named_sounds",
    metadata,
    sa.Column("bundle", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
)

# What a recording holds. `segments` and `corrections` follow from its analysis and its pieces.
contents = sa.Table(
    "earmark_contents",
    metadata,
    _part_of_recording(),
    sa.Column("analysis", sa.ForeignKey(analyses.c.number), nullable=False, index=True),
    sa.Column("subject", sa.Text, nullable=False, index=True),  # a hash of owner, content and part
    sa.Column("segments", sa.LargeBinary, nullable=False),
    sa.Column("corrections", sa.LargeBinary),
    sa.Column("edges", sa.Text),  # JSON, which `archive/edges.py` describes
    # Scores of its first and last steps, heard with the files beside it: 16-bit rows by label.
    sa.Column("head", sa.LargeBinary),
    sa.Column("tail", sa.LargeBinary),
    sa.Column("sounds", sa.Text),  # JSON: the named sounds that only `segments` has
)

# A cache for reports, which `archive/query/day_sums.py` describes. It goes with a day's first file.
day_sums = sa.Table(
    "earmark_day_sums",
    metadata,
    _part_of_recording(),
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("signature", sa.BigInteger, nullable=False),
    sa.Column("labels", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# Every save of corrections. It outlasts its recording, and keeps the analysis of its sound.
revisions = sa.Table(
    "earmark_revisions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, index=True, unique=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("recording_id", sa.Text, nullable=False, index=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("part", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False, index=True),
    sa.Column("analysis", sa.ForeignKey(analyses.c.number), index=True),  # format 2 kept none
    sa.Column("saved_at", sa.Double),  # nor this
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("totals", sa.Text, nullable=False),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# Where each stretch of a revision applies. `archive/corrections/pieces.py` describes them.
pieces = sa.Table(
    "earmark_pieces",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column(
        "revision",
        sa.ForeignKey(revisions.c.number, ondelete="CASCADE"),
        nullable=False,
        index=True,
    ),
    sa.Column("home", sa.Text, nullable=False, index=True),
    sa.Column("start", sa.Double, nullable=False),
    sa.Column("end", sa.Double, nullable=False),
    sa.Column("offset", sa.Double),
    sa.Column("spare", sa.Boolean, nullable=False),
    sa.Column("compared", sa.Integer, nullable=False),
)

# The recordings, by id, whose corrections a recording has taken over. Their history is its own.
ancestors = sa.Table(
    "earmark_ancestors",
    metadata,
    sa.Column("heir", sa.Text, primary_key=True),
    sa.Column("ancestor", sa.Text, primary_key=True, index=True),
)

# The flags that an index was given for a file or folder, which hold for later ones too.
source_settings = sa.Table(
    "earmark_source_settings",
    metadata,
    sa.Column("identity", sa.Text, primary_key=True),  # a hash of the owner and the source
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("source", sa.LargeBinary, nullable=False),
    sa.Column("settings", sa.Text, nullable=False),  # JSON
)

# Files that hold no usable sound, so that an index need not open them again.
rejects = sa.Table(
    "earmark_rejects",
    metadata,
    sa.Column("identity", sa.Text, primary_key=True),
    sa.Column("source", sa.LargeBinary, nullable=False),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("bundle", sa.Text, nullable=False),
    sa.Column("failure", sa.Text),  # null for a note or picture, which is no failure
)
