"""The settings of AWS's own tools that obstore does not read, and the region that they find."""

import configparser
import json
import os
import shlex
import ssl
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

from earmark.errors import StoreError

if TYPE_CHECKING:
    from obstore.store import S3Credential

# With one of these, obstore asks the platform for a role's keys.
_ROLE_VARIABLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


def store_arguments(bucket: str) -> dict[str, Any]:
    """The keywords of `S3Store`. A variable wins over the profile, as in AWS's tools."""
    profile = _profile()
    endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL") or profile.get("endpoint_url")
    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region") or "us-east-1"
    credentials = _credentials(profile)
    client: dict[str, Any] = {
        "allow_http": True,
        "connect_timeout": timedelta(seconds=5),
        "read_timeout": timedelta(seconds=60),
        # The default of 30 s covers the whole body, which would cut off every large download.
        "timeout": timedelta(days=1),
    }
    if certificates := _variable("AWS_CA_BUNDLE") or profile.get("ca_bundle"):
        client["root_certificate"] = Path(certificates).expanduser().read_bytes()
    attempts = int(_variable("AWS_MAX_ATTEMPTS") or profile.get("max_attempts") or 3)
    place = {"region": region}
    if endpoint:
        place["endpoint"] = endpoint.rstrip("/")
    else:
        place["region"] = _region_of(bucket, region, client.get("root_certificate")) or region
    return {
        **place,
        **credentials,
        "client_options": client,
        "retry_config": {"max_retries": attempts - 1},
    }


def aws_address(region: str) -> str:
    return f"https://s3.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"


def _region_of(bucket: str, asked: str, certificates: bytes | None) -> str | None:
    """obstore follows no redirect to the right region. S3 names it even when it refuses."""
    request = urllib.request.Request(f"{aws_address(asked)}/{quote(bucket)}", method="HEAD")
    context = ssl.create_default_context(cadata=certificates.decode() if certificates else None)
    try:
        reply = urllib.request.urlopen(request, timeout=5, context=context)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    except OSError:  # the first real request will tell whether S3 is out of reach
        return None
    with reply:
        return cast(str | None, reply.headers.get("x-amz-bucket-region"))


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _profile() -> dict[str, str]:
    chosen = _variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
    name = chosen or "default"
    sections = []
    for path, headings in (
        (_variable("AWS_CONFIG_FILE") or "~/.aws/config", {f"profile {name}", chosen or name}),
        (_variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials", {name}),
    ):
        file = configparser.RawConfigParser()
        try:
            file.read(os.path.expanduser(path), encoding="utf-8")
        except configparser.Error:
            # Its message would quote the line, which may hold a key.
            raise StoreError(f"{path} is malformed. `aws configure` writes it anew.") from None
        sections += [file[heading] for heading in file.sections() if heading in headings]
    if chosen and not sections:
        raise StoreError(f"There is no AWS profile {chosen!r}. Correct AWS_PROFILE, or unset it.")
    return {key: value for section in sections for key, value in section.items()}


def _credentials(profile: dict[str, str]) -> dict[str, Any]:
    if _variable("AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE", "AWS_WEB_IDENTITY_TOKEN_FILE"):
        return {}
    if profile.keys() & {"role_arn", "sso_session", "sso_start_url"}:
        return {"credential_provider": _boto3_credentials()}
    if "aws_access_key_id" in profile:
        keys = {
            name: profile.get(f"aws_{name}")
            for name in ("access_key_id", "secret_access_key", "session_token")
        }
        return {name: value for name, value in keys.items() if value}
    if command := profile.get("credential_process"):
        return {"credential_provider": partial(_credentials_from, command)}
    if _variable(*_ROLE_VARIABLES):
        return {}
    if (_variable("AWS_EC2_METADATA_DISABLED") or "").lower() == "true":
        raise StoreError(
            "There are no AWS credentials. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
    metadata = _variable("AWS_EC2_METADATA_SERVICE_ENDPOINT")
    return {"metadata_endpoint": metadata.rstrip("/")} if metadata else {}


def _boto3_credentials() -> Callable[[], "S3Credential"]:
    try:
        from botocore.exceptions import BotoCoreError, ClientError
        from obstore.auth.boto3 import Boto3CredentialProvider
    except ImportError as error:
        raise StoreError(
            "The AWS profile assumes a role or uses single sign-on, which needs boto3. "
            "In Earmark's folder, run: pip install '.[aws]'"
        ) from error
    try:
        # boto3 hands out keys that may have only ten minutes left.
        provider = Boto3CredentialProvider(ttl=timedelta(minutes=10))
        provider()
    except (BotoCoreError, ClientError) as error:
        raise StoreError(
            f"The AWS profile gave no keys ({error}). Check its role, or run `aws sso login`."
        ) from error
    return provider.__call__  # without the provider's own idea of the region


def _credentials_from(command: str) -> "S3Credential":
    arguments = command if os.name == "nt" else shlex.split(command)
    given = json.loads(subprocess.check_output(arguments, timeout=60))
    expires = given.get("Expiration")
    return {
        "access_key_id": given["AccessKeyId"],
        "secret_access_key": given["SecretAccessKey"],
        "token": given.get("SessionToken"),
        "expires_at": datetime.fromisoformat(expires) if expires else None,
    }
