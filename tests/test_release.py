"""What a user of release 0.1 wrote or stored keeps working. The fixtures never change."""

import json
import shutil

import numpy as np
import pytest

import earmark
from earmark.audio.file_source import read_samples
from earmark.cli.commands.detect import detect
from earmark.cli.commands.serve import serve, worker
from earmark.settings import Settings
from support import surface
from support.corpora import siren
from support.media import EXAMPLE, ROOT, wav

RELEASE = ROOT / "tests" / "fixtures" / "release-0.1"
PROSE = {"description", "summary", "title", "examples", "example", "info"}


def released(name):
    return json.loads((RELEASE / name).read_text())


def losses(old, new, path=""):
    """Where `new` lacks or changes something of `old`. Lists may grow, in any order."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            loss
            for key, value in old.items()
            for loss in (
                losses(value, new[key], f"{path}/{key}") if key in new else [f"{path}/{key}"]
            )
        ]
    if isinstance(old, list) and isinstance(new, list):
        return [f"{path}/{x}" for x in old if all(losses(x, candidate) for candidate in new)]
    return [] if old == new else [path]


def without_prose(node, *, names=False):
    """`names` marks a map of fields, where "title" is a field and not a remark."""
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: without_prose(value, names=key == "properties" and not names)
        for key, value in node.items()
        if names or key not in PROSE
    }


def demands(document):
    """What a request must hold. A new demand breaks old clients as a lost field does."""
    found = set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            found |= {(method, path, p["name"]) for p in parameters if p.get("required")}
    for name, schema in document["components"]["schemas"].items():
        found |= {("schema", name, field) for field in schema.get("required", [])}
    return found


def test_the_comparison_notices_a_lost_field_parameter_or_operation_id():
    old = without_prose(released("openapi.json"))
    new = without_prose(released("openapi.json"))
    del new["components"]["schemas"]["Problem"]["properties"]["title"]
    new["paths"]["/v1/detect"]["post"]["parameters"].pop()
    new["paths"]["/v1/models"]["get"]["operationId"] = "models"
    assert len(losses(old, new)) == 3


def test_the_openapi_document_only_grows():
    old, new = released("openapi.json"), json.loads((ROOT / "openapi.json").read_text())
    assert losses(without_prose(old), without_prose(new)) == []


def test_no_request_needs_more_than_it_did():
    old, new = released("openapi.json"), json.loads((ROOT / "openapi.json").read_text())
    known = {demand[:2] for demand in demands(old)} | {
        (method, path) for path, operations in old["paths"].items() for method in operations
    }
    # Only the server writes these, so a field that is always there harms no client.
    replies = {("schema", name) for name in ("Batch", "BatchSummary", "Item", "Model", "ModelList")}
    assert {d for d in demands(new) - demands(old) if d[:2] in known - replies} == set()


def test_every_flag_keeps_its_spelling_and_behaviour():
    flags = surface.flags([detect, serve, worker])
    assert losses(released("surface.json")["flags"], flags) == []


def test_every_setting_keeps_its_name_and_default():
    assert losses(released("surface.json")["settings"], surface.settings(Settings)) == []


def test_every_public_python_name_keeps_its_members_and_parameters():
    assert losses(released("surface.json")["python"], surface.python_names()) == []


def test_a_saved_analysis_still_loads():
    saved = released("analysis.json")
    assert losses(saved, earmark.Analysis.model_validate(saved).model_dump()) == []


@pytest.mark.parametrize("bundle", ["shipped", "extended"])
def test_its_bundles_give_the_segments_that_they_gave(bundle, tmp_path):
    # The extended bundle shares all but two files with the shipped one.
    for part in ("shipped", bundle):
        shutil.copytree(RELEASE / part, tmp_path / "bundle", dirs_exist_ok=True)
    (tmp_path / "x.wav").write_bytes(wav(np.concatenate([read_samples(EXAMPLE), siren(100)])))
    results = earmark.detect(path=tmp_path / "x.wav", bundle=tmp_path / "bundle").results
    found = {r.model: [list(s.model_dump().values()) for s in r.segments] for r in results}
    # Processors round the confidence differently.
    assert found == {
        model: [[*segment[:3], pytest.approx(segment[3], abs=0.005)] for segment in segments]
        for model, segments in released(f"{bundle}-segments.json").items()
    }
