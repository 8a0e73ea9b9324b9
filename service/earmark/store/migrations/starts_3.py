"""The recordings of store format 2 get their starts from their paths."""

import json
import os

import sqlalchemy as sa
from alembic import op

from earmark.intervals import merged
from earmark.sources.starts import start_columns
from earmark.store.encoding import unpack_segments

_RECORDINGS, _CONTENTS = "earmark_recordings", "earmark_contents"
_ROWS_AT_ONCE = 500


def upgrade() -> None:
    for column in (
        sa.Column("unlabelled_ms", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("started_ms", sa.BigInteger),
        sa.Column("started_from", sa.Text),
        sa.Column("zone", sa.Text),
        sa.Column("feed", sa.LargeBinary),
        sa.Column("doubled", sa.LargeBinary),
        sa.Column("settings", sa.Text, nullable=False, server_default=""),
    ):
        op.add_column(_RECORDINGS, column)
    op.add_column(_CONTENTS, sa.Column("edges", sa.Text))
    for side in ("head", "tail"):
        op.add_column(_CONTENTS, sa.Column(side, sa.LargeBinary))
    op.create_index(f"{_RECORDINGS}_by_start", _RECORDINGS, ["zone", "started_ms", "duration_ms"])
    recording = sa.ForeignKey(f"{_RECORDINGS}.number", ondelete="CASCADE")
    op.create_table(
        "earmark_day_sums",
        sa.Column("recording", sa.Integer, recording, primary_key=True, autoincrement=False),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("signature", sa.BigInteger, nullable=False),
        sa.Column("labels", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    _fill(op.get_bind())


def _fill(connection: sa.Connection) -> None:
    recordings, contents = (
        sa.Table(name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
        for name in (_RECORDINGS, _CONTENTS)
    )
    number, last = recordings.c.number, -1
    query = sa.select(recordings, contents.c.segments).join(
        contents, contents.c.recording == number
    )
    query = query.order_by(number).limit(_ROWS_AT_ONCE)
    while rows := connection.execute(query.where(number > last)).all():
        values = []
        for row in rows:
            path = os.fsdecode(row.source) if row.source else row.name
            offset_ms = round(1000 * json.loads(row.part or "{}").get("start", 0))
            spans = merged(unpack_segments(row.segments)[:, 1:3])
            unlabelled = max(0, row.duration_ms - int((spans[:, 1] - spans[:, 0]).sum()))
            own = {"key": row.number, "unlabelled_ms": unlabelled}
            values.append(own | start_columns(path, offset_ms, row.part))
        connection.execute(recordings.update().where(number == sa.bindparam("key")), values)
        last = rows[-1].number
