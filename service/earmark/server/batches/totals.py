"""The sums and the faults that /metrics and /readyz report."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from earmark.server.batches.schemas import UNFINISHED, QueueStatus
from earmark.server.batches.store import Store
from earmark.store.database import now, upsert
from earmark.store.tables import increments, items, totals, workers

# With RETURNING, SQLAlchemy sends all rows in one statement.
_ADD = increments.insert().returning(increments.c.id)


def add_to_totals(connection: sa.Connection, amounts: Mapping[tuple[str, str], float]) -> None:
    id = secrets.token_hex(12)
    rows = [{"id": id, "measure": m, "model": n, "value": v} for (m, n), v in amounts.items()]
    connection.execute(_ADD, rows)


def fold_increments(store: Store) -> None:
    sums: defaultdict[tuple[str, str], float] = defaultdict(float)
    with store.transaction() as connection:
        for row in connection.execute(increments.delete().returning(increments)).all():
            sums[row.measure, row.model] += row.value
        if not sums:
            return
        insert = upsert(connection, totals)
        added = {"value": totals.c.value + insert.excluded.value}
        # Sorted, so that two sweeps lock the rows in the same order.
        rows = [{"measure": m, "model": n, "value": v} for (m, n), v in sorted(sums.items())]
        connection.execute(
            insert.on_conflict_do_update(index_elements=["measure", "model"], set_=added), rows
        )


def read_status(store: Store) -> QueueStatus:
    # One statement, so that a fold under way is seen whole or not at all.
    both = sa.union_all(
        *(sa.select(t.c.measure, t.c.model, t.c.value) for t in (totals, increments))
    ).subquery()
    sums = sa.select(both.c.measure, both.c.model, sa.func.sum(both.c.value))
    fault = items.c.fault["code"].as_string().label("code")
    unfinished = sa.select(items.c.state, fault).where(items.c.state.in_(UNFINISHED)).subquery()
    depths = sa.select(unfinished.c.state, unfinished.c.code, sa.func.count()).group_by(
        *unfinished.c
    )
    found: defaultdict[tuple[str, str], float] = defaultdict(float)
    waiting: Counter[str] = Counter()
    with store.transaction() as connection:
        for measure, model, value in connection.execute(sums.group_by(*both.c[:2])):
            found[measure, model] = value
        for state, code, count in connection.execute(depths):
            found[state, ""] += count
            if code:
                waiting[code] += count
        live = sa.select(workers.c.fault).where(workers.c.alive_until >= now(connection))
        faults = connection.scalars(live).all()
    return QueueStatus(dict(found), len(faults), waiting, Counter(filter(None, faults)))
