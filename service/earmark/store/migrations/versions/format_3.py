"""Store format 3: one encoding of results, revisions of corrections, and names that differ."""

import sqlalchemy as sa
from alembic import op

from earmark.store.migrations import rows_3, starts_3

revision = "3"
down_revision = "2"

_RECORDINGS, _ANALYSIS = "earmark_recordings", "earmark_analyses.number"


def upgrade() -> None:
    op.rename_table("earmark_results", "earmark_old_results")
    op.rename_table("earmark_analyses", "earmark_old_analyses")
    _create_analyses()
    _create_corrections()
    _create_item_corrections()
    for column in (
        sa.Column("name_key", sa.Text, nullable=False, server_default=""),
        sa.Column("track", sa.Text, nullable=False, server_default=""),
        sa.Column("gated", sa.Boolean, nullable=False, server_default=sa.false()),
    ):
        op.add_column(_RECORDINGS, column)
    op.create_index(f"{_RECORDINGS}_by_name", _RECORDINGS, ["name_key"])
    op.create_table(
        "earmark_source_settings",
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("source", sa.LargeBinary, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
    )
    # The next index analyses each again: some were of the wrong track or time, and none has a
    # fingerprint.
    op.execute(f"UPDATE {_RECORDINGS} SET standard = false")
    op.execute("DELETE FROM earmark_rejects")
    op.execute(
        f"UPDATE {_RECORDINGS} SET gated = true "
        "WHERE id IN (SELECT recording_id FROM earmark_items WHERE source IS NOT NULL)"
    )
    rows_3.convert(op.get_bind())
    starts_3.upgrade()
    _add_named_sounds()
    for table in ("earmark_old_results", "earmark_old_analyses", "earmark_corrections"):
        op.drop_table(table)


def _add_named_sounds() -> None:
    totals, usual = "earmark_label_totals", ~sa.column("named", sa.Boolean)
    op.add_column(totals, sa.Column("named", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index(
        f"{totals}_usual",
        totals,
        ["label", "recording"],
        sqlite_where=usual,
        postgresql_where=usual,
    )
    op.add_column("earmark_contents", sa.Column("sounds", sa.Text))
    op.create_table(
        "earmark_named_sounds",
        sa.Column("bundle", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
    )


def _create_analyses() -> None:
    op.create_table(
        "earmark_analyses",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "earmark_arrays",
        sa.Column(
            "analysis", sa.Integer, sa.ForeignKey(_ANALYSIS, ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("start", sa.Double, primary_key=True),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("hop", sa.Double, nullable=False),
        sa.Column("dtype", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "earmark_results",
        sa.Column("batch_id", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("analysis", sa.Integer, sa.ForeignKey(_ANALYSIS), nullable=False, index=True),
    )
    recording = sa.ForeignKey(f"{_RECORDINGS}.number", ondelete="CASCADE")
    op.create_table(
        "earmark_contents",
        sa.Column("recording", sa.Integer, recording, primary_key=True, autoincrement=False),
        sa.Column("analysis", sa.Integer, sa.ForeignKey(_ANALYSIS), nullable=False, index=True),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sa.Column("segments", sa.LargeBinary, nullable=False),
        sa.Column("corrections", sa.LargeBinary),
    )


def _create_item_corrections() -> None:
    corrected = sa.Column("corrected", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("earmark_batches", corrected)
    op.add_column("earmark_items", sa.Column("sound", sa.Text))
    op.create_table(
        "earmark_item_revisions",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("batch_id", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("saved_at", sa.Double, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("totals", sa.JSON, nullable=False),
        sa.Column("segments", sa.JSON, nullable=False),
        sa.Index("earmark_item_revisions_by_item", "batch_id", "position", "number"),
    )


def _create_corrections() -> None:
    op.create_table(
        "earmark_revisions",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("recording_id", sa.Text, nullable=False, index=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("part", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sa.Column("analysis", sa.Integer, sa.ForeignKey(_ANALYSIS), index=True),
        sa.Column("saved_at", sa.Double),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("totals", sa.Text, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    of_revision = sa.ForeignKey("earmark_revisions.number", ondelete="CASCADE")
    op.create_table(
        "earmark_pieces",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("revision", sa.Integer, of_revision, nullable=False, index=True),
        sa.Column("home", sa.Text, nullable=False, index=True),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("offset", sa.Double),
        sa.Column("spare", sa.Boolean, nullable=False),
        sa.Column("compared", sa.Integer, nullable=False),
    )
    op.create_table(
        "earmark_ancestors",
        sa.Column("heir", sa.Text, primary_key=True),
        sa.Column("ancestor", sa.Text, primary_key=True, index=True),
    )
