import importlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

from support.media import ROOT, programme, wav
from support.serving import Server, eventually

COMMITTED = ROOT / "openapi.json"
PROGRAMS = Path(sys.executable).parent


def test_the_committed_document_is_the_served_one(server):
    served = server.http.get("/openapi.json").json()
    assert json.loads(COMMITTED.read_text()) == served, "run: ./run python docs/generate.py"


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


def test_a_generated_client_runs_a_detect_and_a_batch(server, tmp_path, monkeypatch):
    generate = [PROGRAMS / "openapi-python-client", "generate", "--meta=none", "--fail-on-warning"]
    subprocess.run(
        [*generate, "--path", COMMITTED, "--output-path", tmp_path / "generated"],
        check=True,
        env=os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"},
    )
    monkeypatch.syspath_prepend(tmp_path)

    def module(name):
        return importlib.import_module(f"generated.{name}")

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
    batch = module("api.batches.create_batch").sync(
        client=client, body=models.BatchUpload([file(), file()])
    )
    eventually(
        lambda: module("api.batches.get_batch").sync(batch.id, client=client).state == "done"
    )
    item = module("api.batches.get_item").sync(batch.id, 1, client=client)
    assert item.results[0].segments == direct.results[0].segments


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
