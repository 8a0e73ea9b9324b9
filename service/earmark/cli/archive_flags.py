"""What the archive's commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from earmark.archive.schemas import Filters
from earmark.archive.tenant import Archive
from earmark.errors import InvalidOptionError
from earmark.settings import NO_KEY, Settings, owner_of_key, read_settings
from earmark.store.database import open_database


def described(query: type[Filters], name: str, metavar: str | None = None) -> Any:
    """A flag with the help of the same parameter over HTTP."""
    help = query.model_fields[name].description
    return typer.Option(f"--{name.replace('_', '-')}", help=help, metavar=metavar)


AtLeast = Annotated[list[str] | None, described(Filters, "min", "LABEL:AMOUNT")]
AtMost = Annotated[list[str] | None, described(Filters, "max", "LABEL:AMOUNT")]
Name = Annotated[str | None, described(Filters, "name", "GLOB")]
Corrected = Annotated[
    bool | None,
    typer.Option("--corrected/--uncorrected", help=Filters.model_fields["corrected"].description),
]
Key = Annotated[
    str | None,
    typer.Option(
        envvar="EARMARK_KEY", help="Work in this API key's archive. Default: that of no key."
    ),
]


@contextmanager
def opened_archive(key: str | None, settings: Settings | None = None) -> Iterator[Archive]:
    settings = settings or read_settings()
    keys = [known.get_secret_value() for known in settings.api_keys]
    if key and keys and key not in keys:
        raise InvalidOptionError("--key is none of EARMARK_API_KEYS. Check how it is spelt.")
    url = settings.database_url and settings.database_url.get_secret_value()
    engine = open_database(url or None, settings.data_dir)
    try:
        yield Archive(engine, owner_of_key(os.fsencode(key)) if key else NO_KEY)
    finally:
        engine.dispose()
