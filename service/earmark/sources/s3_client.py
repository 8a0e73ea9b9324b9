"""boto3's client. Profiles, keys, roles, regions and endpoints are all left to it."""

import os
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import NoCredentialsError

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=60,
    retries={"mode": "standard"},
    max_pool_connections=32,
    # Not every S3-compatible store takes the checksums that AWS does.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


def new_client() -> Any:
    session = boto3.Session(botocore_session=new_session())
    if session.get_credentials() is None:
        raise NoCredentialsError
    return session.client("s3", config=_CONFIG)


def new_session() -> Any:
    """It has asked nobody for keys yet."""
    # Compose files and CI systems pass an unset variable on as an empty one, which boto3 would
    # take for a value. It reads the environment again whenever it renews its keys.
    for name, value in list(os.environ.items()):
        if name.startswith("AWS_") and not value:
            os.environ.pop(name, None)
    session = botocore.session.Session()
    if region := os.environ.get("AWS_REGION"):  # of AWS's tools, only boto3 ignores this one
        session.set_config_variable("region", region)
    switched_off = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if switched_off or _has_custom_endpoint(session):
        # The machine's role is not for another store. This holds for every way to that address.
        session.set_config_variable("metadata_service_num_attempts", 0)
    return session


def _has_custom_endpoint(session: Any) -> bool:
    def endpoint(*, standard: bool) -> Any:
        # Such a client looks for neither keys nor the machine's region.
        config = Config(
            signature_version=botocore.UNSIGNED,
            defaults_mode="legacy",
            ignore_configured_endpoint_urls=standard,
        )
        return session.create_client("s3", config=config).meta.endpoint_url

    return bool(endpoint(standard=False) != endpoint(standard=True))
