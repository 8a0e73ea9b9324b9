"""The flags that an index was given for a folder hold for every later index of what lies in it."""

import os
from collections.abc import Collection
from functools import cache

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from earmark.archive.tenant import Tenant
from earmark.settings import NO_KEY
from earmark.store.keys import key_of
from earmark.store.tables import source_settings

DEFAULT = "default"  # undoes what was remembered


class SourceSettings(BaseModel):
    """Stored as JSON, so it is part of the store's format. None is what was not given."""

    model_config = ConfigDict(frozen=True)

    bundle: str | None = None  # its folder
    track: str | None = None

    @property
    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_none=True)


class Remembered:
    """For each setting, the nearest folder above a file decides."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        # A key that takes over recordings of no key takes their settings too.
        query = source_settings.select().where(source_settings.c.owner.in_({NO_KEY, tenant.owner}))
        with tenant.reading() as connection:
            rows = connection.execute(query.order_by(source_settings.c.owner)).all()
        self._own = {
            os.fsdecode(row.source): SourceSettings.model_validate_json(row.settings)
            for row in rows
        }
        self._at_folder = cache(self.at)

    @property
    def bundles(self) -> list[str]:
        return sorted({own.bundle or DEFAULT for own in self._own.values()} - {DEFAULT})

    def at(self, location: str) -> SourceSettings:
        folder = os.path.dirname(location)
        above = SourceSettings() if folder == location else self._at_folder(folder)
        own = self._own.get(location)
        return above.model_copy(update=own.given) if own else above

    def remember(self, sources: Collection[str], settings: SourceSettings) -> None:
        """For the sources and all that lies under them."""
        if not settings.given:
            return
        folders = tuple(os.path.join(source, "") for source in sources)
        places = {*sources, *(place for place in self._own if place.startswith(folders))}
        with self._tenant.writing() as connection:
            for place in places:
                own = self._own.get(place, settings).model_copy(update=settings.given)
                identity, self._own[place] = key_of(self._tenant.owner, place), own
                row: dict[str, object] = {"identity": identity, "owner": self._tenant.owner}
                row |= {"source": os.fsencode(place), "settings": own.model_dump_json()}
                connection.execute(source_settings.delete().filter_by(identity=identity))
                connection.execute(sa.insert(source_settings), row)
        self._at_folder.cache_clear()
