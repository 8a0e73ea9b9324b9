"""A label that was saved from a search by example is enough to learn a class from."""

import numpy as np
import pytest

import earmark
from earmark_training.corpus import read_corpus
from earmark_training.corpus.chunking import COUNTER_EXAMPLE, into_pieces, without_doubt
from earmark_training.corpus.decoding import store_clips
from support import serving
from support.archives import write
from support.corpora import siren
from support.media import RATE, programme, wav

RIGHT, WRONG = (30, 32), (140, 142)


def whistle(seed):
    """The siren's sound, without its rise and fall."""
    return np.resize(siren(seed)[:400], 2 * RATE)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    for number in range(3):
        samples = np.resize(programme(), 160 * RATE)
        samples[RIGHT[0] * RATE : RIGHT[1] * RATE] = siren(number)[: 2 * RATE]
        samples[WRONG[0] * RATE : WRONG[1] * RATE] = whistle(number)
        write(folder / "audio" / f"{number}.wav", wav(samples))
    with earmark.Archive(folder / "store") as archive:
        archive.index(folder / "audio", jobs=1)
        for recording in archive.search():
            archive.mark(recording.id, "alarm", present=[RIGHT], absent=[WRONG])
        return archive.export_corpus(folder / "corpus").table


@pytest.mark.slow
def test_only_the_marked_stretches_are_drawn(corpus, tmp_path):
    pieces = without_doubt(into_pieces(store_clips(read_corpus(corpus), tmp_path, jobs=1)), "alarm")
    for labels in ({"alarm"}, {COUNTER_EXAMPLE}):
        seconds = sum(piece.length for piece in pieces if piece.clip.labels == labels) / RATE
        assert seconds == pytest.approx(6, abs=0.2)


@pytest.mark.slow
def test_the_class_is_learnt_and_its_counter_examples_are_not(corpus, tmp_path):
    ended = serving.earmark("train", corpus, "--extend", "--hours", 0.3, "--output", tmp_path / "b")
    assert ended.returncode == 0, ended.stderr
    samples = np.concatenate([programme(), whistle(7), programme()[: 8 * RATE], siren(7)])
    found = earmark.detect(samples, sample_rate=RATE, bundle=tmp_path / "b", label="alarm")
    assert [segment.start for segment in found.segments] == pytest.approx([30], abs=0.7)
