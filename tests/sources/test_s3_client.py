"""The settings of AWS's tools lead to the bucket, and never to the metadata address unasked."""

import json
import os
import subprocess
import sys

import pytest
from botocore.exceptions import BotoCoreError, NoCredentialsError
from botocore.httpsession import URLLib3Session

from earmark.errors import StoreError
from earmark.sources.bucket import Bucket
from earmark.sources.s3_client import new_client, new_session

ROLE = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>R</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""
NO_KEYS = {"ACCESS_KEY_ID": None, "SECRET_ACCESS_KEY": None, "DEFAULT_REGION": None}


@pytest.fixture
def configure(s3, monkeypatch, tmp_path):
    """Writes the profiles. The function sets AWS_* variables, and unsets those that are None."""
    endpoint = s3.variables["AWS_ENDPOINT_URL"]
    s3.fault = lambda request, _: (200, {}, ROLE) if b"=AssumeRole" in request.body else None
    keys = {"Version": 1, "AccessKeyId": "PROGRAM", "SecretAccessKey": "s"}
    keys["Expiration"] = "2999-01-01T00:00:00+02:00"
    (tmp_path / "keys.py").write_text(f"print({json.dumps(keys)!r})")
    (tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id = DEFAULT\naws_secret_access_key = s%\n"
        "[radio]\naws_access_key_id = RADIO\naws_secret_access_key = s\naws_session_token = T\n"
    )
    (tmp_path / "config").write_text(
        "[profile radio]\nregion = eu-west-2\ns3 =\n  addressing_style = path\n"
        f'[profile program]\ncredential_process = "{sys.executable}" "{tmp_path}/keys.py"\n'
        "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/a\n"
        "source_profile = default\nregion = us-east-1\n[profile empty]\n"
        "[profile machine]\nrole_arn = arn:aws:iam::123456789012:role/a\n"
        "credential_source = Ec2InstanceMetadata\n"
        f"[profile own]\nendpoint_url = {endpoint}\n[profile service]\nservices = own\n"
        f"[services own]\ns3 =\n  endpoint_url = {endpoint}\n"
    )

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", (value or "").replace("{endpoint}", endpoint))
            if value is None:
                monkeypatch.delenv(f"AWS_{name}")

    configure(
        CONFIG_FILE=str(tmp_path / "config"),
        SHARED_CREDENTIALS_FILE=str(tmp_path / "credentials"),
        EC2_METADATA_SERVICE_ENDPOINT=endpoint,
    )
    return configure


@pytest.fixture
def offline(monkeypatch):
    """No request leaves boto3, and an attempt fails the test."""
    monkeypatch.setattr(URLLib3Session, "send", lambda _, request: pytest.fail(request.url))


def signature(s3):
    assert list(Bucket("audio").objects("week")) == []
    headers = s3.requests[-1].headers
    scope = headers["authorization"].partition("Credential=")[2].split("/")
    return scope[0], scope[2], headers["x-amz-security-token"]


@pytest.mark.parametrize(
    ("variables", "signed"),
    [
        ({}, ("DEFAULT", "us-east-1", None)),
        ({"PROFILE": "radio"}, ("RADIO", "eu-west-2", "T")),
        ({"PROFILE": "role"}, ("ROLE", "us-east-1", "R")),
        ({"PROFILE": "program", "REGION": "sa-east-1"}, ("PROGRAM", "sa-east-1", None)),
        ({"REGION": "sa-east-1", "DEFAULT_REGION": "ap-east-1"}, ("DEFAULT", "sa-east-1", None)),
        (
            {
                "PROFILE": "radio",
                "DEFAULT_REGION": "ap-east-1",
                "ACCESS_KEY_ID": "OWN",
                "SECRET_ACCESS_KEY": "s",
                "SESSION_TOKEN": "U",
            },
            ("OWN", "ap-east-1", "U"),
        ),
    ],
)
def test_variables_and_profiles_sign_the_requests(s3, configure, variables, signed):
    configure(**NO_KEYS | variables)
    assert signature(s3) == signed


def test_empty_variables_count_as_unset(s3, configure):
    names = "PROFILE REGION SESSION_TOKEN ENDPOINT_URL_S3 MAX_ATTEMPTS CA_BUNDLE RETRY_MODE"
    configure(**dict.fromkeys([*NO_KEYS, *names.split()], ""))
    assert signature(s3) == ("DEFAULT", "us-east-1", None)


def test_a_mistyped_profile_is_explained(configure, offline):
    configure(PROFILE="raido")
    with pytest.raises(StoreError, match=r"raido.*Correct AWS_PROFILE"):
        Bucket("audio")


def test_the_china_regions_have_their_own_address(configure, offline):
    configure(ENDPOINT_URL=None, REGION="cn-north-1")
    assert new_client().meta.endpoint_url == "https://s3.cn-north-1.amazonaws.com.cn"


def metadata_tries():
    return new_session().get_config_variable("metadata_service_num_attempts")


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"DEFAULTS_MODE": "auto"},
        {"METADATA_SERVICE_NUM_ATTEMPTS": "5"},
        {"PROFILE": "machine"},
        {"ENDPOINT_URL": None, "ENDPOINT_URL_S3": "{endpoint}"},
        {"ENDPOINT_URL": None, "PROFILE": "own"},
        {"ENDPOINT_URL": None, "PROFILE": "service"},
        {"ENDPOINT_URL": None, "EC2_METADATA_DISABLED": "TRUE"},
        {"ENDPOINT_URL": None, "EC2_METADATA_DISABLED": "true", "ACCESS_KEY_ID": "half"},
        {"ENDPOINT_URL": None, "EC2_METADATA_DISABLED": "true", "SECRET_ACCESS_KEY": "half"},
        {"EC2_METADATA_DISABLED": "true", "WEB_IDENTITY_TOKEN_FILE": os.devnull},
        {"EC2_METADATA_DISABLED": "true", "CONTAINER_CREDENTIALS_RELATIVE_URI": ""},
    ],
    ids=str,
)
def test_a_custom_endpoint_or_the_switch_rules_out_the_metadata_address(
    configure, offline, variables
):
    configure(**NO_KEYS | {"PROFILE": "empty", "EC2_METADATA_DISABLED": None} | variables)
    assert metadata_tries() == 0
    with pytest.raises(BotoCoreError, match=r"(?i)credentials|role"):
        new_client()


def test_at_aws_itself_the_machines_role_stays_allowed(configure, offline):
    configure(ENDPOINT_URL=None, EC2_METADATA_DISABLED=None)
    assert metadata_tries() == 1


def test_no_client_is_made_without_keys_so_that_later_ones_are_found(configure, offline):
    configure(**NO_KEYS, PROFILE="empty")
    with pytest.raises(NoCredentialsError):
        new_client()


@pytest.mark.slow
def test_without_a_bucket_boto3_is_not_loaded(tmp_path):
    program = (
        "import sys, earmark.server.http.app, earmark.server.batches.node\n"
        "from earmark.cli import main\n"
        "try: main()\n"
        "finally: print(sorted(name for name in sys.modules if name.startswith('boto')))"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, "index", "examples/show.mp3"],
        env=os.environ | {"EARMARK_DATA_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "[]"), run.stderr
