"""What a user of a release wrote or stored keeps working. The fixtures never change.

Whatever only widens passes, such as a new field or a flag that takes more. `support/surface.py`
makes the fixtures.
"""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

import earmark
import earmark_models
from support import surface
from support.media import EXAMPLE, FIXTURES, ROOT
from support.serving import Server

RELEASES = ["0.1", "0.2", "0.3"]
PROSE = {"description", "summary", "title", "examples", "example", "info", "tags"}
UPPER_LIMITS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
LOWER_LIMITS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
RESTRICTIONS = UPPER_LIMITS | LOWER_LIMITS | {"enum", "pattern"}

every_release = pytest.mark.parametrize("release", RELEASES)
# The first release has no fixtures of its outputs, its manual or a cut.
every_later_release = pytest.mark.parametrize("release", RELEASES[1:])


def released(name, release):
    return json.loads((FIXTURES / f"release-{release}" / name).read_text())


def losses(old, new, path=""):
    """Where `new` lacks or changes something of `old`. Whatever only widens is no loss."""
    if isinstance(old, list) and isinstance(new, list):
        return [f"{path}/{x}" for x in old if all(losses(x, candidate) for candidate in new)]
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [path]
    found = []
    for key, value in old.items():
        here = f"{path}/{key}"
        if key not in new:
            found += [] if key in RESTRICTIONS else [here]
        elif key == surface.NEEDS:
            found += losses(new[key], value, here)
        elif key in UPPER_LIMITS:
            found += [here] if new[key] < value else []
        elif key in LOWER_LIMITS:
            found += [here] if new[key] > value else []
        else:
            found += losses(value, new[key], here)
    return found


def contract(document):
    """An OpenAPI document in the form that `losses` compares, without its prose."""
    schemas = document["components"]["schemas"]

    def typed(schema, *, sent):
        """A list of the forms that a value may take. `sent` is for what a client writes."""
        if "$ref" in schema:
            return typed(schemas[schema["$ref"].rpartition("/")[2]], sent=sent)
        if forms := schema.get("anyOf") or schema.get("oneOf"):
            return [form for one in forms for form in typed(one, sent=sent)]
        form = {key: value for key, value in schema.items() if key not in PROSE | {"default"}}
        if "const" in form:
            form["enum"] = [form.pop("const")]
        for key in ("items", "additionalProperties"):
            if isinstance(form.get(key), dict):
                form[key] = typed(form[key], sent=sent)
        if "properties" in form:
            required = form.pop("required", [])
            form[surface.NEEDS if sent else "always"] = required
            fields = form["properties"].items()
            form["properties"] = {name: field(one, sent=sent) for name, one in fields}
        return [form]

    def field(schema, *, sent):
        forms = typed(schema, sent=sent)
        if sent:
            return {"forms": forms, "default": schema.get("default")}
        values = [form for form in forms if form != {"type": "null"}]
        return {"forms": values} | ({"never null": True} if values == forms else {})

    def body(holder, *, sent):
        return {
            media: typed(content.get("schema", {}), sent=sent)
            for media, content in holder.get("content", {}).items()
        }

    def reply(response):
        content = body(response, sent=False)
        # Where an object is one of several forms of JSON, the others only stood for other formats.
        forms = content.get("application/json", [])
        forms[:] = [form for form in forms if form.get("type") == "object"] or forms
        return content | {"headers": list(response.get("headers", {}))}

    def operation(described):
        parameters = {f"{p['in']} {p['name']}": p for p in described.get("parameters", [])}
        return {
            "id": described["operationId"],
            "module": described.get("tags", [])[:1],
            **{name: field(p["schema"], sent=True) for name, p in parameters.items()},
            surface.NEEDS: [name for name, p in parameters.items() if p.get("required")],
            "body": body(described.get("requestBody", {}), sent=True),
            **{status: reply(response) for status, response in described["responses"].items()},
        }

    return {
        "classes": list(schemas),
        "keys": list(document["components"].get("securitySchemes", {})),
        **{
            f"{method} {path}": operation(described)
            for path, methods in document["paths"].items()
            for method, described in methods.items()
        },
    }


def losses_after(change):
    document = released("openapi.json", "0.2")
    detect = document["paths"]["/v1/detect"]["post"]
    parameters = {p["name"]: p for p in detect["parameters"]}
    change({"detect": detect} | parameters | document["components"]["schemas"])
    return losses(contract(released("openapi.json", "0.2")), contract(document))


BREAKS = {
    "lost field": lambda d: d["Problem"]["properties"].pop("title"),
    "lost parameter": lambda d: d["detect"]["parameters"].pop(),
    "lost choice": lambda d: d["Format"]["enum"].remove("csv"),
    "other operation id": lambda d: d["detect"].update(operationId="analyse"),
    "other default": lambda d: d["format"]["schema"].update(default="csv"),
    "needed parameter": lambda d: d["track"].update(required=True),
    "needed field": lambda d: d["BatchChange"].setdefault("required", []).append("owner"),
    "field that may be absent": lambda d: d["Batch"]["required"].remove("id"),
    "field that may be null": lambda d: d["Batch"]["properties"].update(
        id={"anyOf": [{"type": "string"}, {"type": "null"}]}
    ),
    "tighter limit": lambda d: d["track"]["schema"]["anyOf"][0].update(minimum=1),
}
WIDENINGS = {
    "new form": lambda d: d["track"]["schema"]["anyOf"].append({"const": "all", "type": "string"}),
    "new choice": lambda d: d["Format"]["enum"].append("otio"),
    "free text for a choice": lambda d: d["Format"].pop("enum"),
    "looser limit": lambda d: d["track"]["schema"]["anyOf"][0].update(minimum=-1),
    "field that every reply has": lambda d: d["Recording"]["required"].append("started_at"),
    "field that is no longer null": lambda d: d["Batch"]["properties"].update(
        name={"type": "string"}
    ),
    "reply without text in JSON": lambda d: d["detect"]["responses"]["200"]["content"].update(
        {"application/json": {"schema": {"$ref": "#/components/schemas/Analysis"}}}
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_the_comparison_notices_what_breaks_a_client(name):
    assert losses_after(BREAKS[name])


@pytest.mark.parametrize("name", WIDENINGS)
def test_the_comparison_allows_what_only_widens(name):
    assert losses_after(WIDENINGS[name]) == []


@every_release
def test_every_route_takes_what_it_took_and_gives_what_it_gave(release):
    present = json.loads((ROOT / "openapi.json").read_text())
    assert losses(contract(released("openapi.json", release)), contract(present)) == []


@every_release
def test_every_flag_of_every_command_keeps_its_spelling_and_behaviour(release):
    assert losses(released("surface.json", release)["flags"], surface.flags()) == []


@every_release
def test_every_setting_keeps_its_name_and_default(release):
    assert losses(released("surface.json", release)["settings"], surface.settings()) == []


@every_release
def test_every_public_python_name_keeps_its_members_and_parameters(release):
    assert losses(released("surface.json", release)["python"], surface.python_names()) == []


def lost_outputs(part, present):
    """For all releases at once, since the outputs are slow to make."""
    pinned = {release: released("surface.json", release)[part] for release in RELEASES[1:]}
    return losses(pinned, dict.fromkeys(pinned, present))


@pytest.mark.slow
def test_the_commands_keep_their_fields_and_columns(tmp_path):
    assert lost_outputs("commands", surface.command_outputs(tmp_path)) == []


@pytest.mark.slow
def test_the_server_keeps_its_tables_events_codes_and_metrics(tmp_path):
    with Server(tmp_path) as server:
        assert lost_outputs("server", surface.server_outputs(server)) == []


@every_later_release
def test_the_commands_of_its_manual_are_still_understood(release):
    commands = surface.commands()
    for name, *arguments in map(shlex.split, released("examples.json", release)["commands"]):
        assert commands[name].make_context(name, arguments).args == []


@pytest.mark.slow
def test_the_programs_of_their_manuals_still_run():
    manuals = (released("examples.json", release)["python"] for release in RELEASES[1:])
    for program in {program for manual in manuals for program in manual}:
        assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT), program


@every_release
def test_a_saved_analysis_still_loads(release):
    loaded = earmark.Analysis.load(FIXTURES / f"release-{release}" / "analysis.json")
    assert losses(released("analysis.json", release), json.loads(loaded.export("json"))) == []


@every_later_release
def test_a_saved_analysis_gives_the_cut_and_time_map_that_it_gave(release, tmp_path):
    saved = FIXTURES / f"release-{release}" / "analysis.json"
    cut = earmark.cut(EXAMPLE, tmp_path, keep="speech", segments=saved)
    assert losses(released("map.json", release), json.loads(cut.map_path.read_text())) == []


def assembled(release, name, folder):
    """A released bundle. Files are named by their content, and each is committed only once."""
    own = FIXTURES / f"release-{release}"
    folder.mkdir()
    shutil.copy(own / name / "manifest.json", folder)
    for model in released(f"{name}/manifest.json", release)["models"]:
        sounds = (model.get("sounds") or {}).get("file")
        for file in filter(None, [*map(model.get, ("file", "live", "background")), sounds]):
            homes = (own / name, own / "shipped", earmark_models.FOLDER)
            found = [home / file for home in homes if (home / file).exists()]
            assert found, f"{file} no longer ships. Restore it from git into {own / 'shipped'}."
            shutil.copy(found[0], folder)
    return folder


@pytest.mark.parametrize("name", ["shipped", "extended"])
@every_release
def test_its_bundles_give_the_segments_that_they_gave(release, name, tmp_path):
    found = surface.segments(assembled(release, name, tmp_path / "bundle"), tmp_path)
    # Processors round the confidence differently.
    assert found == {
        model: [[*segment[:3], pytest.approx(segment[3], abs=0.005)] for segment in segments]
        for model, segments in released(f"{name}-segments.json", release).items()
    }
