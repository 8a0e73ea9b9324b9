"""The settings of AWS's tools lead to the bucket, and its refusals are not lost."""

import json
import os
import sys

import pytest

from earmark.errors import StoreError
from earmark.sources import aws_settings
from earmark.sources.bucket import Bucket
from support.serving import recording_server

NOTHING = b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
ROLE = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>R</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """The requests that a stand-in gets. It refuses to delete `locked`."""

    def answer(request):
        if b"Action=AssumeRole" in request.body:
            return 200, {}, ROLE
        status = {"/audio/locked": 403, "/audio/gone": 404}.get(request.path, 200)
        return status, {"ETag": '"1"'}, NOTHING

    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    with recording_server(answer) as (host, requests):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        (tmp_path / "credentials").write_text(
            "[default]\naws_access_key_id = DEFAULT\naws_secret_access_key = s%\n"
            "[radio]\naws_access_key_id = RADIO\naws_secret_access_key = s\naws_session_token = T\n"
        )
        keys = {"Version": 1, "AccessKeyId": "PROGRAM", "SecretAccessKey": "s"}
        (tmp_path / "keys.py").write_text(f"print({json.dumps(keys)!r})")
        (tmp_path / "config").write_text(
            "[profile radio]\nregion = eu-west-2\ns3 =\n  addressing_style = path\n"
            f'[profile program]\ncredential_process = "{sys.executable}" "{tmp_path}/keys.py"\n'
            "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/a\n"
            "source_profile = default\nregion = us-east-1\n[profile empty]\n"
        )
        yield requests


@pytest.mark.parametrize(
    ("variables", "key", "region", "token"),
    [
        ({}, "DEFAULT", "us-east-1", None),
        ({"PROFILE": "radio"}, "RADIO", "eu-west-2", "T"),
        ({"PROFILE": "role"}, "ROLE", "us-east-1", "R"),
        ({"PROFILE": "program", "REGION": "sa-east-1"}, "PROGRAM", "sa-east-1", None),
        (
            {
                "PROFILE": "radio",
                "DEFAULT_REGION": "ap-east-1",
                "ACCESS_KEY_ID": "OWN",
                "SECRET_ACCESS_KEY": "s",
                "SESSION_TOKEN": "U",
            },
            "OWN",
            "ap-east-1",
            "U",
        ),
    ],
)
def test_variables_and_profiles_sign_the_requests(s3, monkeypatch, variables, key, region, token):
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    assert list(Bucket("audio").objects("week")) == []
    request = s3[-1]
    scope = request.headers["authorization"].partition("Credential=")[2].split("/")
    assert (scope[0], scope[2], request.headers["x-amz-security-token"]) == (key, region, token)


@pytest.mark.parametrize(
    ("profile", "words"),
    [("none", "no AWS profile"), ("role", r"\.\[aws\]"), ("empty", "no AWS credentials")],
)
def test_a_profile_that_gives_no_keys_is_explained(s3, monkeypatch, profile, words):
    monkeypatch.setenv("AWS_PROFILE", profile)
    monkeypatch.setitem(sys.modules, "obstore.auth.boto3", None)  # as without boto3
    with pytest.raises(StoreError, match=words):
        Bucket("audio")


@pytest.mark.parametrize("status", [200, 301, 403])
def test_without_an_endpoint_the_bucket_names_its_region(s3, monkeypatch, status):
    with recording_server(lambda _: (status, {"x-amz-bucket-region": "eu-north-1"}, b"")) as aws:
        monkeypatch.setattr(aws_settings, "aws_address", lambda _: f"http://{aws[0]}")
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        assert aws_settings.store_arguments("audio")["region"] == "eu-north-1"
    assert [(request.command, request.path) for request in aws[1]] == [("HEAD", "/audio")]


def test_one_key_that_stays_fails_a_delete_and_no_checksum_is_demanded(s3, tmp_path):
    bucket = Bucket("audio")
    with (tmp_path / "config").open("rb") as file:
        bucket.upload("a", file)
    bucket.delete(["a", "gone"])
    with pytest.raises(StoreError, match="locked"):
        bucket.delete(["a", "locked", "b"])
    assert {request.command for request in s3} == {"PUT", "DELETE"}
    assert not [name for request in s3 for name in request.headers if "checksum" in name.lower()]
