"""The flags that an index was given for a folder hold for every later index of what lies in it."""

import json
import os
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, ValidationError

from earmark.archive.tenant import Tenant
from earmark.detection.bundle import SHIPPED
from earmark.errors import InvalidOptionError
from earmark.library.arguments import options_from
from earmark.options import SILENCE, PerLabel, describe_errors
from earmark.settings import NO_KEY
from earmark.sources.starts import ClockOptions, StartText
from earmark.store.keys import key_of
from earmark.store.tables import source_settings

DEFAULT = "default"  # undoes what was remembered


class SourceSettings(BaseModel):
    """Stored as JSON, so it is part of the store's format. None is what was not given."""

    model_config = ConfigDict(frozen=True)

    bundle: str | None = None  # its folder, or a shipped one's name, which outlasts an upgrade
    track: str | None = None
    clock: str | None = None
    timezone: str | None = None
    feed: str | None = None
    started_at: str | None = None
    silence: str | None = None  # its threshold

    @property
    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_none=True)

    def over(self, stored: str) -> str:
        """A recording's `settings` with these: the ones that need no new analysis, as JSON."""
        own = json.loads(stored or "{}") | self.given
        kept = {k: v for k, v in own.items() if v != DEFAULT and k not in ("bundle", "track")}
        return json.dumps(kept, sort_keys=True) if kept else ""


def bundle_setting(folder: Path) -> str:
    folder = folder.resolve()
    return next((name for name, own in SHIPPED.items() if own.resolve() == folder), str(folder))


def folder_of(setting: str) -> Path:
    """Whatever lies in the working directory."""
    return SHIPPED.get(setting) or Path(setting)


def clock_settings(threshold: Any = None, **given: Any) -> SourceSettings:
    """From what a user gave, checked before anything is remembered."""
    values = {name: value for name, value in given.items() if value == DEFAULT}
    try:
        checked = _Clock.model_validate({k: v for k, v in given.items() if k not in values})
    except ValidationError as error:
        raise InvalidOptionError(describe_errors(error.errors())) from error
    if threshold in (DEFAULT, [DEFAULT]):
        values["silence"] = DEFAULT
    elif levels := options_from(threshold=threshold).threshold:
        if not (level := silence_in(levels)) or len(levels) > 1:
            raise InvalidOptionError(
                "An index takes one threshold, that of silence: silence:-40. Give the others to "
                "`earmark export`, or make a bundle with `earmark tune`."
            )
        values["silence"] = level
    return SourceSettings(**checked.model_dump() | values)


def silence_in(thresholds: Sequence[PerLabel]) -> str | None:
    own = [n.value for n in thresholds if (n.label or "").strip().casefold() == SILENCE]
    return str(own[-1]) if own else None


class _Clock(ClockOptions):
    started_at: StartText | None = None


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
