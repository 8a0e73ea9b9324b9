import importlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from earmark.server.http.openapi import ONLY_JSON, OTHER_JSON
from support.media import ROOT, programme, wav
from support.serving import Server, eventually, recording_server

COMMITTED = ROOT / "openapi.json"
PROGRAMS = Path(sys.executable).parent


def test_the_committed_document_is_the_served_one(server):
    served = server.http.get("/openapi.json").json()
    assert json.loads(COMMITTED.read_text()) == served, "run: ./run python docs/generate.py"


def test_a_route_promises_one_schema_as_application_json(server):
    """Otherwise a typed client must tell an analysis from a string before each use."""
    paths = json.loads(COMMITTED.read_text())["paths"]
    replies = [op["responses"].get("200", {}) for path in paths.values() for op in path.values()]
    schemas = [reply.get("content", {}).get("application/json") for reply in replies]
    assert {"schema": {"$ref": "#/components/schemas/Analysis"}} in schemas
    assert [schema for schema in schemas if schema and set(schema["schema"]) != {"$ref"}] == []
    saved = server.detect(wav(programme()), model="tcn").json()
    for format in ("json", "labelstudio", "csv", "srt", "fcp7xml"):
        reply = server.http.post(
            "/v1/export", params={"format": format}, json=saved, headers={"Accept": ONLY_JSON}
        )
        expected = "application/json" if format == "json" else OTHER_JSON
        assert reply.raise_for_status().headers["content-type"] == expected
        assert reply.json()


def test_operations_have_readable_ids_and_one_error_shape():
    document = json.loads(COMMITTED.read_text())
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert {"detect", "create_batch", "get_item"} <= {o["operationId"] for o in operations}
    errors = [r for o in operations for status, r in o["responses"].items() if int(status) >= 400]
    assert {media_type for error in errors for media_type in error["content"]} == {
        "application/problem+json"
    }
    for operation in operations:
        for status, reply in operation["responses"].items():
            if problem := reply.get("content", {}).get("application/problem+json"):
                assert problem["example"]["status"] == int(status)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """Imports a module of the Python client that the manual's command generates."""
    folder = tmp_path_factory.mktemp("client")
    generate = [PROGRAMS / "openapi-python-client", "generate", "--meta=none", "--fail-on-warning"]
    subprocess.run(
        [*generate, "--path", COMMITTED, "--output-path", folder / "generated"],
        check=True,
        env=os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name: importlib.import_module(f"generated.{name}")


@pytest.mark.slow
def test_a_generated_client_reads_a_report_in_both_formats(module, server):
    client = module("client").Client(server.url, httpx_args={"trust_env": False})
    report, models = module("api.archive.get_report").sync, module("models")
    assert isinstance(report(client=client), models.Report)
    plain = server.http.get("/v1/report?format=csv")
    assert plain.headers["content-type"] == "text/csv; charset=utf-8"
    assert plain.headers["vary"] == "Accept"
    assert report(client=client, format_=models.GetReportFormat.CSV) == plain.text


@pytest.mark.slow
def test_a_generated_client_reads_a_webhooks_call(module, tmp_path):
    described = json.loads(COMMITTED.read_text())["webhooks"]["batch.done"]["post"]
    with (
        recording_server(lambda _: (200, {}, b"")) as (host, calls),
        Server(tmp_path, webhook_hosts=host) as server,
    ):
        batch = server.submit([("a.wav", b"no audio")], webhook=f"http://{host}").json()
        (call,) = eventually(lambda: calls)
    assert all(parameter["name"] in call.headers for parameter in described["parameters"])
    schema = described["requestBody"]["content"][call.headers["content-type"]]["schema"]
    model = getattr(module("models"), schema["$ref"].rpartition("/")[2])
    event = model.from_dict(json.loads(call.body))
    assert (event.data.id, event.additional_properties) == (batch["id"], {})


@pytest.mark.slow
def test_a_generated_client_runs_a_detect_and_a_batch(module, server):
    def file():
        return module("types").File(io.BytesIO(wav(programme())), "a.wav", "audio/wav")

    client, models = (
        module("client").Client(server.url, httpx_args={"trust_env": False}),
        module("models"),
    )
    detect = module("api.detection.detect").sync
    direct = detect(client=client, body=models.Upload(file()), model=["tcn"])
    assert [segment.label for segment in direct.results[0].segments] == ["speech", "music"]
    assert (
        detect(client=client, body=models.Upload(file()), model=["none"]).code == "invalid_option"
    )
    table = detect(client=client, body=models.Upload(file()), format_=models.Format.CSV)
    assert table == server.detect(wav(programme()), "a.wav", format="csv").text
    tasks = detect(client=client, body=models.Upload(file()), format_=models.Format.LABELSTUDIO)
    assert "predictions" in tasks[0]
    batch = module("api.batches.create_batch").sync(
        client=client, body=models.BatchUpload([file(), file()])
    )
    eventually(
        lambda: module("api.batches.get_batch").sync(batch.id, client=client).state == "done"
    )
    item = module("api.batches.get_item").sync(batch.id, 1, client=client)
    assert item.results[0].segments == direct.results[0].segments


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    with Server(tmp_path) as server:
        command = [
            PROGRAMS / "schemathesis",
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        options = [
            "--seed=0",
            "--suppress-health-check=too_slow",  # it would time the machine, not the server
            "--max-examples=15",
            "--phases=examples,coverage,fuzzing",
            "--generation-database=none",
        ]
        ended = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path)
        assert ended.returncode == 0, ended.stdout[-6000:]
        assert len([line for line in server.log() if line["event"] == "request"]) > 150
