"""Every route works as `/docs` fills it in. Examples are in server/http/openapi.py."""

import json
import time
from contextlib import contextmanager, nullcontext

import pytest

from support.media import programme, wav
from support.serving import Server, endless_audio, eventually

pytestmark = pytest.mark.slow


# Swagger UI draws the whole page again after each key, so a value goes in at once.
FILL = """
const [field, value] = arguments;
Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), "value").set.call(field, value);
field.dispatchEvent(new Event("input", {bubbles: true}));
"""
# It takes a value over a third of a second after it was typed.
SETTLING_S = 0.5


def try_out(page, operation, typed, file):
    """The status and the body that the page shows, for a user who adds only what is theirs."""
    block = f"#operations-{operation['tags'][0]}-{operation['operationId']}"

    def click(css):
        page.js("arguments[0].click()", page.find(f"{block} {css}"))

    click(".opblock-summary-control")
    click(".try-out__btn")
    page.find(f"{block} .execute")
    for parameter in operation.get("parameters", []):
        if value := typed.get(parameter["name"]):
            page.js(
                FILL, page.find(f"{block} [data-param-name='{parameter['name']}'] input"), value
            )
    for body in page.all(f"{block} textarea"):
        example = json.loads(body.get_property("value"))
        if own := {name: typed[name] for name in example if name in typed}:
            page.js(FILL, body, json.dumps(example | own))
    for field in page.all(f"{block} tr:has(.required) input[type=file]"):
        field.send_keys(str(file))
    time.sleep(SETTLING_S)
    click(".execute")
    reply = page.find(f"{block} :is(.live-responses-table .response, .validation-errors)")
    shown = page.js("return arguments[0].innerText.trim()", reply)
    click(".opblock-summary-control")
    return shown


@contextmanager
def analysis_under_way(server):
    """With the id that the example of `get_progress` asks for."""
    with server.begin_upload(len(endless_audio()), key="\r\nX-Request-ID: show-1") as upload:
        upload.sendall(endless_audio())
        eventually(lambda: server.http.get("/v1/progress/show-1").is_success)
        yield


def test_every_routes_own_example_succeeds(browser, request, tmp_path):
    if browser.driver.name == "firefox":
        pytest.skip("it checks the examples, which are the same in every browser")
    blank = request.getfixturevalue("blank")
    (sources := tmp_path / "sources").mkdir()
    (audio := sources / "show.wav").write_bytes(wav(programme()))
    (labels := tmp_path / "show.txt").write_text("1\t5\tspeech\n")
    with Server(tmp_path, sources=sources) as server:
        order = {"params": {"keep": True, "wait": 100}, "json": {"sources": [str(audio)]}}
        batch = server.http.post("/v1/batches", **order).json()
        ids = {"/v1/batches": batch["id"], "/v1/recordings": batch["items"][0]["recording"]}
        server.http.put(
            f"/v1/recordings/{ids['/v1/recordings']}/segments",
            json={"segments": [{"label": "speech", "start": 1, "end": 5}]},
            headers={"If-Match": "*"},
        ).raise_for_status()
        revision = server.http.get("/v1/corrections").json()["revisions"][0]["id"]
        operations = [
            (method, path, operation)
            for path, methods in server.http.get("/openapi.json").json()["paths"].items()
            for method, operation in methods.items()
        ]
        page, shown = blank.open(f"{server.url}/docs"), {}
        # What deletes comes last, and a whole after its parts.
        for method, path, operation in sorted(
            operations, key=lambda one: (one[0] == "delete", -len(one[1]))
        ):
            typed = {
                "id": ids.get(path.partition("/{id}")[0]),
                "if-match": "*",
                "revision": revision,
            }
            if operation["operationId"] == "list_similar":
                typed["like"] = f"{ids['/v1/recordings']}#t=2,8"
            file = labels if operation["operationId"] == "read_labels" else audio
            is_progress = operation["operationId"] == "get_progress"
            with analysis_under_way(server) if is_progress else nullcontext():
                shown[f"{method} {path}"] = try_out(page, operation, typed, file)
    assert len(shown) > 20
    refused = [f"{route}: {text}" for route, text in shown.items() if not text.startswith("20")]
    assert not refused, "\n".join(refused)
