"""Named sounds are further labels of the net, which come only if they are asked for."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import earmark
from earmark.audio.file_source import read_samples
from earmark.detection import bundle as bundles
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.graph import Graph
from earmark.detection.pipeline import push_together
from earmark.errors import BundleError, InvalidOptionError
from earmark.features.stream import features_of
from earmark.options import Options
from support.media import EXAMPLE, LABELS, RATE, wav
from support.sounds import TWINS, UNHEARD, times

SHOW = read_samples(EXAMPLE)


@pytest.fixture(scope="module")
def detect(sounds_bundle):
    return lambda **options: earmark.detect(SHOW, RATE, bundle=sounds_bundle, **options)


def labels_by_model(analysis):
    return {result.model: list(result.totals) for result in analysis.results}


def test_a_sound_is_found_where_its_graph_hears_it(detect):
    found = detect(label=["Dog", "applause"], model="tcn")
    assert len(times(found, "dog")) == 1
    np.testing.assert_allclose(times(found, "dog"), times(found, "applause"), atol=0.5)


def test_a_result_that_names_none_is_as_without_them_and_loads_no_graph(
    sounds_bundle, plain_bundle
):
    def found(analyser):
        with EXAMPLE.open("rb") as file:
            analysis = analyser.analyse_file(file, name="", options=Options(scores=True))
        return [(r.model, r.segments, r.totals, r.scores) for r in analysis.results]

    broken = load_bundle(sounds_bundle)
    broken.sound_graphs["tcn"] = b"no graph"
    assert found(Analyser(broken)) == found(Analyser(load_bundle(plain_bundle)))
    with pytest.raises(BundleError, match=r"tcn-sounds-\w+\.onnx does not run"):
        Analyser(broken).prove()


def test_each_model_gives_those_of_the_labels_that_it_has(detect):
    assert labels_by_model(detect(label="dog")) == {"tcn": ["dog"]}
    mixed = detect(label=["dog", "speech"], model=["svm", "tcn"])
    assert labels_by_model(mixed) == {"tcn": ["speech", "dog"], "svm": ["speech"]}
    assert labels_by_model(detect(label="all", model=["svm", "tcn"])) == {
        "tcn": [*LABELS, *TWINS, *UNHEARD, "silence"],
        "svm": [*LABELS, "silence"],
    }


def test_options_for_one_label_act_on_a_sound(detect):
    ((start, end),) = times(detect(label="dog"), "dog")
    assert times(detect(label="dog", pad={"dog": 0.5}), "dog") == [
        (round(start - 0.5, 3), round(end + 0.5, 3))
    ]
    assert not detect(label=["dog"], threshold={"dog": 1}).segments


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "dog", "model": "svm"}, "no label 'dog' in svm. Choose the model tcn"),
        ({"label": "sirens"}, r"'sirens'. Did you mean 'siren'\? Choose from speech"),
        ({"label": "yodel"}, "laughter and the others that `earmark labels` lists.$"),
        ({"label": "dog,siren"}, "Repeat the option"),
        ({"pad": {"all": 0.5}}, "Only the option `label` takes `all`"),
        ({"threshold": {"dgo": 0.5}}, "Did you mean 'dog'"),
    ],
)
def test_a_label_that_cannot_be_given_is_refused_with_a_remedy(detect, options, message):
    with pytest.raises(InvalidOptionError, match=message):
        detect(**options)


def test_blocks_and_streams_give_the_scores_of_one_whole_run(sounds_bundle):
    bundle, sound = load_bundle(sounds_bundle), SHOW[25 * RATE :]
    analyser, net = Analyser(bundle), bundle.manifest.net
    features = features_of(sound, net.features, version=net.features_version)
    embedding = Graph(bundle.graphs["tcn"]).run(features, "embedding")
    expected = Graph(bundle.sound_graphs["tcn"]).run(embedding)[:, [0, 2]]
    named = Options(model=["tcn"], label=["cough", "dog", "silence"], scores=True)
    pipelines = [
        analyser.pipeline(options, batch_steps=3, live=live)
        for options, live in [(named, False), (named, True), (Options(model=["tcn"]), True)]
    ]
    for first in range(0, len(sound), 4800):
        push_together([(p, sound[first:][:4800], first + 4800 >= len(sound)) for p in pipelines])
    for pipeline in pipelines[:2]:
        found = np.concatenate(pipeline.runs[0].scores)[:, 4:6]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_stream_opens_a_sound_as_soon_as_a_usual_label(sounds_bundle, detect):
    heard, opened = [], {}

    def chunks():
        for first in range(28 * RATE, len(SHOW), 1600):
            heard.append(first)
            yield SHOW[first:][:1600]

    for event in earmark.stream(chunks(), label=["dog", "applause"], bundle=sounds_bundle):
        opened.setdefault(event.label, heard[-1] / RATE - event.start)
    assert opened["dog"] == pytest.approx(opened["applause"], abs=0.3)


def test_a_pickled_detector_keeps_its_sounds(sounds_bundle, detect):
    detector = pickle.loads(pickle.dumps(earmark.Detector(sounds_bundle, label="dog")))
    assert detector.detect(SHOW, RATE).segments == detect(label="dog").segments


def test_the_list_of_labels_tells_their_kinds_and_the_weak_ones(sounds_bundle):
    found = {label.name: label for label in earmark.Detector(sounds_bundle).labels()}
    assert list(found) == [*LABELS, *TWINS, *UNHEARD, "silence"]
    assert [found[x].kind for x in ("music", "dog", "silence")] == ["usual", "sound", "level"]
    assert (found["dog"].models, found["dog"].description) == (["tcn"], "barks and howls")
    assert [name for name, label in found.items() if label.weak] == ["cough"]


def test_captions_and_markers_name_a_sound(detect, tmp_path):
    found = detect(label=["dog"])
    assert "|C:ResolveColorCocoa |M:dog" in found.export("edl")
    subtitles = tmp_path / "talk.srt"
    subtitles.write_text("1\n00:00:01,000 --> 00:00:02,000\nHello.\n")
    assert "[dog]" in found.export("srt", captions=subtitles)
    assert "[Hund]" in found.export("srt", captions=subtitles, caption_text={"dog": "Hund"})
    subtitles.write_text("1\n00:00:30,000 --> 00:00:37,000\n[barking]\n")
    assert "[dog]" not in found.export("srt", captions=subtitles)


def test_a_cut_keeps_removes_and_spares_a_sound(sounds_bundle, detect, tmp_path):
    def kept_s(name, **options):
        cut = earmark.cut(EXAMPLE, output_dir=tmp_path / name, bundle=sounds_bundle, **options)
        return cut.files[0].duration

    dog_s = detect(label="dog").results[0].totals["dog"]
    assert kept_s("a", keep="dog") == pytest.approx(dog_s, abs=0.7)
    assert kept_s("b", remove="dog") == pytest.approx(38 - dog_s, abs=0.7)
    assert kept_s("c", remove=["applause", "laughter"], unless="dog") > 38 - dog_s
    with pytest.raises(InvalidOptionError, match="no label 'dog' in svm"):
        kept_s("d", keep="dog", model="svm")


class TestTheNameOpen:
    @pytest.fixture(autouse=True)
    def _elsewhere(self, sounds_bundle, tmp_path, monkeypatch):
        monkeypatch.setitem(bundles.SHIPPED, "open", sounds_bundle)
        monkeypatch.chdir(tmp_path)

    def test_is_the_shipped_bundle_even_beside_a_folder_of_audio(self, sounds_bundle, monkeypatch):
        Path("open").mkdir()
        monkeypatch.setenv("EARMARK_BUNDLE", "open")
        assert earmark.detect(SHOW[:RATE], RATE).bundle == load_bundle(sounds_bundle).id
        with pytest.raises(BundleError, match=r"Cannot read open.manifest"):
            load_bundle("./open")

    def test_needs_no_default_bundle_beside_it(self, tmp_path, monkeypatch):
        monkeypatch.setitem(bundles.SHIPPED, "default", tmp_path / "deleted")
        monkeypatch.setenv("EARMARK_BUNDLE", "open")
        assert "dog" in bundles.shipped_sounds.__wrapped__()
        with pytest.raises(BundleError, match=r"lacks the bundle .*deleted"):
            load_bundle("default")

    def test_finds_sounds_like_an_example_in_what_it_has_indexed(self, tmp_path):
        (tmp_path / "a.wav").write_bytes(wav(SHOW[26 * RATE :]))
        (tmp_path / "example.wav").write_bytes(wav(SHOW[30 * RATE : 33 * RATE]))
        with earmark.Archive(tmp_path / "store") as archive:
            archive.index("a.wav", bundle="open", jobs=1)
            for bundle in (None, "open"):
                hits = archive.similar("example.wav", bundle=bundle)
                assert (round(hits[0].start), hits.unsearched) == (4, 0)

    def test_stays_a_users_own_bundle_of_that_name_and_says_so(self, plain_bundle, caplog):
        shutil.copytree(plain_bundle, "open")
        assert (load_bundle("./open").id, caplog.text) == (load_bundle(plain_bundle).id, "")
        assert load_bundle("open").id == load_bundle(plain_bundle).id
        assert "not Earmark's own" in caplog.text

    def test_is_remembered_for_a_source_wherever_it_is_installed(
        self, sounds_bundle, plain_bundle, tmp_path, monkeypatch
    ):
        (tmp_path / "a.wav").write_bytes(wav(SHOW[:RATE]))
        with earmark.Archive(tmp_path / "store") as archive:
            archive.index("a.wav", bundle="open", jobs=1)
            moved = shutil.copytree(sounds_bundle, tmp_path / "upgraded")
            manifest = json.loads((moved / "manifest.json").read_text())
            (moved / "manifest.json").write_text(json.dumps(manifest | {"newer": True}))
            monkeypatch.setitem(bundles.SHIPPED, "open", moved)
            shutil.copytree(plain_bundle, "open")
            archive.index("a.wav", jobs=1)
            assert archive.search()[0].bundle == load_bundle(moved).id
