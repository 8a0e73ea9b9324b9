"""Training into a bundle that is in use."""

import shutil
import sys
from dataclasses import replace

import pytest

from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark_training.models.saving import TrainedModel, content_name, save_bundle
from support.corpora import RELEASED_BUNDLE
from support.serving import Server, eventually, segments_of

# The calls by which Python changes what is on the disk.
CHANGING = {"open", "write", "flush", "close", "__exit__", "replace", "rename", "unlink", "mkdir"}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED_BUNDLE, tmp_path / "bundle")


def retrain(folder):
    """Saves one model that shares no file with the old bundle, and hears nothing."""
    old = load_bundle(RELEASED_BUNDLE)
    model = TrainedModel.load(old, old.manifest.models[0])
    graph = model.graph + b"\x32\x01x"  # the field doc_string
    rules = {k: rule.model_copy(update={"threshold": 1}) for k, rule in model.entry.rules.items()}
    changes = {"file": content_name("tcn", graph, ".onnx"), "background": "b.npz", "rules": rules}
    model = replace(model, entry=model.entry.model_copy(update=changes), graph=graph)
    return lambda: save_bundle(folder, old.manifest.labels, [model])


def test_a_reader_or_a_kill_at_any_instant_of_a_save_finds_a_whole_bundle(folder):
    old, save, seen = load_bundle(folder), retrain(folder), []

    def look(_, event, called):
        if event == "c_return" and called.__name__ in CHANGING:
            bundle = load_bundle(folder)
            backgrounds = [TrainedModel.load(bundle, e).background for e in bundle.manifest.models]
            seen.append((bundle.id, backgrounds[0] == background))

    background = TrainedModel.load(old, old.manifest.models[0]).background
    sys.setprofile(look)
    try:
        save()
    finally:
        sys.setprofile(None)
    new = load_bundle(folder)
    assert list(dict.fromkeys(seen)) == [(old.id, True), (new.id, True)]
    assert {path.name for path in folder.iterdir()} == {
        "manifest.json",
        *new.manifest.models[0].files,
    }
    Analyser(new).prove()


def test_named_sounds_are_saved_with_their_net_and_count_in_the_id(sounds_bundle, tmp_path):
    old = load_bundle(sounds_bundle)
    models = [TrainedModel.load(old, entry) for entry in old.manifest.models]
    save_bundle(tmp_path, old.manifest.labels, models)
    assert load_bundle(tmp_path).id == old.id
    Analyser(load_bundle(tmp_path)).prove()
    (tmp_path / old.manifest.net.sounds.file).write_bytes(models[0].sounds + b"\x32\x01x")
    assert load_bundle(tmp_path).id != old.id


def test_a_reader_that_a_save_overtakes_gets_the_new_bundle(folder):
    saves = [retrain(folder)]

    def overtake(frame, event, _):
        reading = event == "call" and frame.f_code.co_name == "read_bytes"
        if reading and frame.f_locals["self"].suffix == ".onnx" and saves:
            saves.pop()()

    sys.setprofile(overtake)
    try:
        found = load_bundle(folder)
    finally:
        sys.setprofile(None)
    assert (saves, found.id) == ([], load_bundle(folder).id)


def test_a_live_server_keeps_its_models_even_in_processes_that_start_later(
    folder, programme_file, tmp_path
):
    audio = programme_file.read_bytes()
    with Server(tmp_path / "server", bundle=folder, concurrency=1) as server:
        before = server.detect(audio, model="tcn").json()
        assert before["results"][0]["segments"]
        retrain(folder)()
        # The other models are first asked for now, when their files are gone.
        after = server.detect(audio, model=["tcn", "svm", "gmm"]).json()
        assert segments_of(after)["tcn"] == segments_of(before)["tcn"]
        assert len(after["results"]) == 3
        for child in server.children():
            child.kill()
        again = eventually(lambda: (r := server.detect(audio, model="tcn")).is_success and r.json())
        assert (again["bundle"], segments_of(again)) == (before["bundle"], segments_of(before))
        batch = server.finished(server.submit([("a.wav", audio)], model="svm").json()["id"])
        assert [item["state"] for item in batch["items"]] == ["done"]
