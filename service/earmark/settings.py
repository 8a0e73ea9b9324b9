"""The service's settings, read from `EARMARK_*` variables."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from earmark.errors import InvalidOptionError
from earmark.options import describe_errors
from earmark.processes.pool import STALL_TIMEOUT_S, usable_cores

PREFIX = "EARMARK_"
MEGABYTE = 1 << 20
NO_KEY = ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    bundle: str | Path | None = None
    """The folder of the models, or `open` for the open weights. Default: the default bundle."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("earmark"))
    """Holds the SQLite store and waiting audio. Default: the user's data folder."""
    database_url: SecretStr | None = None
    """`postgresql://user:password@host/name`, to share batches between machines."""
    storage_url: str | None = None
    """A folder or `s3://bucket/prefix` for waiting audio. Default: `audio` in the data folder."""
    api_keys: Annotated[list[SecretStr], NoDecode] = []
    """Keys, separated by commas or spaces. Default: no key is needed."""
    allowed_origins: Annotated[list[str], NoDecode] = []
    """This server's own names, and other sites that may use it: `https://a.example.org`, or `*`."""
    sources: Annotated[list[str], NoDecode] = []
    """Folders and `s3://` prefixes, separated by commas, whose files a batch may name."""
    webhook_hosts: Annotated[list[str], NoDecode] = []
    """The hosts that a batch's webhook may call, each as `name` or `name:port`."""
    webhook_secret: SecretStr | None = None
    """Signs webhooks: `whsec_` and then base64. Default: each batch gets a secret of its own."""

    max_upload_mb: float = Field(4096, gt=0)
    """The largest file."""
    max_duration_s: float = Field(86_400, gt=0)
    """The longest recording."""
    max_batch_files: int = Field(10_000, gt=0)
    """The most files in one batch."""
    max_batch_mb: float = Field(1_048_576, gt=0)
    """The largest batch, all files together."""
    max_requests: int = Field(32, gt=0)
    """Uploads and analyses under way or waiting, per server process. More get 503."""
    max_streams: int = Field(200, gt=0)
    """Live streams per server process."""

    concurrency: int = Field(default_factory=usable_cores, gt=0)
    """Analyses at once for `/v1/detect`. Default: one per core."""
    batch_concurrency: int = Field(default_factory=usable_cores, ge=0)
    """Batch items at once. 0 leaves them to `earmark worker`. Default: one per core."""

    upload_timeout_s: float = Field(30, gt=0)
    """An upload or a live stream that sends nothing for this long is ended."""
    stall_timeout_s: float = Field(STALL_TIMEOUT_S, gt=0)
    """A decoder that makes no progress for this long is killed."""
    drain_timeout_s: int = Field(25, ge=0)
    """After SIGTERM, work under way gets this long to end."""
    takeover_s: float = Field(10, ge=2)
    """A worker that is silent for this long loses its items to the others."""
    retention_days: float = Field(30, gt=0)
    """A batch is deleted this long after its last item ended."""

    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text in a terminal and JSON lines elsewhere."""

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: object) -> object:
        if not isinstance(keys, str):
            return keys
        if not (split := keys.replace(",", " ").split()):
            raise ValueError("Give at least one key, or unset it")
        return split

    @field_validator("allowed_origins", "webhook_hosts", mode="before")
    @classmethod
    def _split_addresses(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        return [address.rstrip("/") for address in text.lower().replace(",", " ").split()]

    @field_validator("allowed_origins")
    @classmethod
    def _check_origins(cls, origins: list[str]) -> list[str]:
        if not all(re.fullmatch(r"\*|null|[\w+.-]+://[^/*]+", origin) for origin in origins):
            raise ValueError("Write each as a scheme and a host, like http://localhost:3000")
        # Browsers leave out a scheme's own port.
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", o) for o in origins]

    @field_validator("webhook_hosts")
    @classmethod
    def _check_hosts(cls, hosts: list[str]) -> list[str]:
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-f:.]+\])(:\d+)?", host) for host in hosts):
            raise ValueError("Write each as a name, like hooks.example.org or 10.0.0.5:8080")
        return hosts

    @field_validator("sources", mode="before")
    @classmethod
    def _split_sources(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        roots = [root.strip() for root in re.split(r",|\n|:(?=/[^/]|s3://)", text) if root.strip()]
        if any("://" in root and not re.match("s3://[^/]", root) for root in roots):
            raise ValueError("Give folders, or s3://bucket/prefix")
        return roots

    @model_validator(mode="after")
    def _check_webhook_secret(self) -> Self:
        if self.webhook_secret and not re.fullmatch(
            r"(whsec_)?([A-Za-z0-9+/]{4}){4,}([A-Za-z0-9+/]{2,3}={0,2})?",
            self.webhook_secret.get_secret_value(),
        ):
            raise InvalidOptionError(
                f"{PREFIX}WEBHOOK_SECRET must be base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )
        return self

    @model_validator(mode="after")
    def _check_urls(self) -> Self:
        database = self.database_url.get_secret_value() if self.database_url else "postgres"
        if not database.startswith("postgres"):
            raise InvalidOptionError(
                f"{PREFIX}DATABASE_URL must start with postgresql://. Unset it to use SQLite."
            )
        scheme, found, _ = (self.storage_url or "").partition("://")
        if found and scheme not in ("s3", "file"):
            raise InvalidOptionError(f"{PREFIX}STORAGE_URL is {scheme}://. Give a folder or s3://.")
        return self

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * MEGABYTE)

    @property
    def max_batch_bytes(self) -> int:
        return round(self.max_batch_mb * MEGABYTE)


def read_settings(**given: Any) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        raise InvalidOptionError(describe_errors(error.errors(), prefix=PREFIX)) from error


def owner_of_key(key: bytes) -> str:
    """The store holds this hash, and never the key."""
    return hashlib.sha256(key).hexdigest()
