"""Every save is a revision, and corrections follow their sound."""

import random
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pytest
import sqlalchemy as sa

from earmark.archive.tenant import Tenant
from earmark.errors import EarmarkError, InvalidOptionError, NotFoundError
from earmark.store.tables import analyses, revisions
from support.archives import spans
from support.media import RATE, encode, flac, wav

on_sqlite = pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)
BLOCK_S = 4
TAG = b"LIST\4\0\0\0INFO"


@cache
def block(number):
    """Four seconds of notes that no other block has. Block 0 is digital silence."""
    rng, samples = np.random.default_rng(number), np.zeros(BLOCK_S * RATE, np.float32)
    for _ in range(40 if number else 0):
        first, length = rng.integers(len(samples)), rng.integers(RATE // 10, RATE // 2)
        note = np.sin(np.arange(length) * rng.uniform(0.05, 1.2)) * np.hanning(length)
        samples[first : first + length] += (rng.uniform(0.02, 0.15) * note)[: len(samples) - first]
    return samples + rng.normal(0, 1e-3 * bool(number), len(samples)).astype(np.float32)


def tape(*numbers):
    return np.concatenate([block(number) for number in numbers])


def marks(*numbers, early=0):
    """A label in the middle of each block, which names the block."""
    starts = (round(BLOCK_S * place + 1 - early, 3) for place in range(len(numbers)))
    return [(f"b{n}", start, start + 2) for n, start in zip(numbers, starts, strict=True) if n]


def marked(collection, name):
    return [span for span in collection.spans(name) if span[0][1:].isdigit()]


def near(expected):
    return [(x, pytest.approx(a, abs=0.25), pytest.approx(b, abs=0.25)) for x, a, b in expected]


def detached(collection):
    return [span for own in collection.archive.corrections(detached=True) for span in spans(own)]


@pytest.fixture
def show(collection):
    collection.add({"show.wav": wav(tape(1, 2, 3, 4)), "other.wav": wav(tape(9))}).index()
    collection.correct("show.wav", marks(1, 2, 3, 4))
    return collection


def mp3(samples):
    return encode(samples, format="mp3", codec="libmp3lame")


EDITS = {
    "tagged": (lambda: wav(tape(1, 2, 3, 4)) + TAG, marks(1, 2, 3, 4)),
    "converted": (lambda: flac(tape(1, 2, 3, 4)), marks(1, 2, 3, 4)),
    "compressed and quieter": (lambda: mp3(tape(1, 2, 3, 4) / 4), marks(1, 2, 3, 4)),
    "faded in": (
        lambda: wav(tape(1, 2, 3, 4) * np.geomspace(0.2, 2, 16 * RATE)),
        marks(1, 2, 3, 4),
    ),
    "trimmed": (lambda: wav(tape(1, 2, 3, 4)[RATE // 5 :]), marks(1, 2, 3, 4, early=0.2)),
    "grown": (lambda: wav(tape(5, 1, 2, 3, 4, 6, 7, 8)), marks(0, 1, 2, 3, 4)),
    "reordered": (lambda: wav(tape(3, 4, 1, 2)), marks(3, 4, 1, 2)),
}


@pytest.mark.parametrize("name", ["show.wav", "renamed/13h.wav"])
@pytest.mark.parametrize("edit", EDITS)
@on_sqlite
def test_corrections_move_with_their_sound_through_an_edit(show, edit, name):
    content, expected = EDITS[edit]
    (show / "show.wav").unlink()
    show.add({name: content()}).index(pruning=True)
    assert marked(show, name) == near(expected)
    assert (detached(show), "set aside" in str(show.summary.remarks)) == ([], False)
    assert len(show.archive.corrections(name)) == 1


def test_muted_sound_loses_its_corrections_until_it_is_back(show, tmp_path):
    show.add({"show.wav": wav(tape(1, 0, 3, 4))}).index()
    assert marked(show, "show.wav") == marks(1, 0, 3, 4)
    assert "show.wav: The corrections of 0:04." in str(show.summary.remarks)
    assert detached(show) == [("b2", 5, 7)]
    table = show.archive.export_corpus(tmp_path / "corpus").table.read_text()
    assert [row.split(",")[3] for row in table.splitlines()[1:] if row[-1] == ","] == [
        "b1",
        "b3",
        "b4",
    ]
    show.correct("show.wav", later := marks(1, 0, 3))
    show.add({"show.wav": wav(tape(1, 2, 3, 4))}).index()
    assert marked(show, "show.wav") == sorted([*later, ("b2", 5, 7)])
    assert detached(show) == []


@on_sqlite
def test_the_original_of_an_edited_file_gets_all_its_corrections_or_none(show):
    original = (show / "show.wav").read_bytes()
    show.add({"show.wav": wav(tape(1, 2, 3, 4)[RATE // 5 :])}).index()
    show.add({"backup.wav": original}).index()
    assert show.corrected() == ["show.wav"]
    show.add({"show.wav": wav(tape(1, 0, 3, 4))}).index()
    assert marked(show, "backup.wav") == marks(1, 2, 3, 4)
    assert marked(show, "show.wav") == marks(1, 0, 3, 4)


@pytest.mark.parametrize("seconds", [0.05, 0.3, 1])
@on_sqlite
def test_a_recording_of_a_moment_can_be_corrected_and_replaced(collection, seconds):
    collection.add({"a.wav": wav(tape(1)[RATE:][: round(seconds * RATE)]), "b.wav": 0}).index()
    collection.correct("a.wav", [("bell", 0, seconds)])
    collection.add({"a.wav": wav(tape(2, 3))}).index()
    assert (collection.corrected(), detached(collection)) == ([], [("bell", 0, seconds)])


def test_a_logger_that_starts_its_file_anew_leaves_the_corrections_with_the_old_sound(show):
    show.add({"13h.wav": wav(tape(1, 2, 3, 4, 5)), "show.wav": wav(tape(6, 7))}).index()
    assert (show.corrected(), marked(show, "13h.wav")) == (["13h.wav"], marks(1, 2, 3, 4))
    assert show.summary.remarks == ["13h.wav: Corrections have followed their sound to this file."]


@on_sqlite
def test_a_file_that_is_split_gives_each_part_its_share_without_a_prune(show):
    (show / "show.wav").unlink()
    show.add({"one.wav": wav(tape(1, 2)), "two.wav": wav(tape(3, 4))}).index()
    assert (marked(show, "one.wav"), marked(show, "two.wav")) == (marks(1, 2), near(marks(3, 4)))
    show.index(pruning=True)
    assert detached(show) == []


@on_sqlite
def test_a_shared_jingle_does_not_carry_corrections_to_another_broadcast(show):
    (show / "show.wav").unlink()
    show.add({"next.wav": wav(tape(1, 5, 6, 7))}).index(pruning=True)
    assert (show.corrected(), detached(show)) == ([], marks(1, 2, 3, 4))
    assert "set aside" in str(show.summary.remarks)


def test_the_original_comes_back_corrected_after_its_tagged_form_was_pruned(show):
    original = (show / "show.wav").read_bytes()
    show.add({"show.wav": original + TAG}).index()
    (show / "show.wav").unlink()
    show.index(pruning=True)
    show.add({"show.wav": original}).index()
    assert (marked(show, "show.wav"), detached(show)) == (marks(1, 2, 3, 4), [])
    show.correct("show.wav", show.spans("show.wav", corrections=False))
    show.add({"show.wav": original + TAG}).index()
    show.add({"show.wav": original}).index()
    assert show.corrected() == []


def test_any_revision_can_be_restored_and_a_revert_erases_none(show):
    archive, own = show.archive, show.spans("show.wav", corrections=False)
    show.correct("show.wav", marks(1))
    show.correct("show.wav", own)
    history = archive.corrections("show.wav")
    assert [(r.kind, r.applied) for r in history] == [
        ("reverted", False),
        *[("corrected", False)] * 2,
    ]
    assert spans(archive.revision(history[1].id)) == marks(1)
    show.add({"show.wav": wav(tape(2, 3, 4))}).index()
    assert show.corrected() == []
    assert spans(archive.restore(history[2].id)) == near(marks(2, 3, 4))
    first = archive.corrections("show.wav", limit=1)
    assert [(r.kind, r.applied) for r in first] == [("restored", True)]
    assert archive.corrections("show.wav", cursor=first.next_cursor) == history
    with pytest.raises(InvalidOptionError, match=r"other\.wav does not hold the sound"):
        archive.restore(history[2].id, "other.wav")


def test_a_recording_that_is_right_as_it_is_can_be_confirmed(show, tmp_path):
    archive = show.archive
    assert archive.correct(
        "other.wav", archive.get("other.wav").segments, confirmed=True
    ).recording.corrected
    assert [r.kind for r in archive.corrections("other.wav")] == ["confirmed"]
    assert archive.export_corpus(tmp_path / "corpus", "other.wav").recordings == 1


def test_a_label_that_a_correction_brings_is_searchable_by_its_owner_alone(show):
    assert [r.name for r in show.archive.search(min={"B3": 2})] == ["show.wav"]
    stranger = replace(show, tenant=Tenant(show.tenant.engine, "stranger"))
    assert "b3" not in stranger.archive.search().labels
    with pytest.raises(NotFoundError):
        stranger.archive.revision(show.archive.corrections()[0].id)


@on_sqlite
def test_a_mark_vouches_only_for_its_own_stretches(show, tmp_path):
    own = show.spans("other.wav")
    show.archive.mark("other.wav", "bell", present=[(1, 2)], absent=[(3, 3.5)])
    assert sorted(show.spans("other.wav")) == sorted([*own, ("bell", 1, 2)])
    table = show.archive.export_corpus(tmp_path / "corpus", "other.wav").table.read_text()
    rows = [row.split(",") for row in table.splitlines()[1:]]
    unsure = [(float(row[1]), float(row[2])) for row in rows if row[3::2] == ["bell", "unsure"]]
    assert unsure == [(0, 1), (2, 3), (3.5, 4)]
    assert ["0.0", "4.0", "speech"] in [row[1:4] for row in rows if row[5] == "unsure"]


@on_sqlite
def test_an_edited_corpus_table_is_not_overwritten(show, tmp_path):
    table = show.archive.export_corpus(tmp_path).table
    table.write_text(edited := table.read_text().replace("b1", "bell"))
    with pytest.raises(EarmarkError, match="has been edited"):
        show.archive.export_corpus(tmp_path)
    assert table.read_text() == edited


def test_only_forgetting_removes_revisions_and_never_those_of_an_heir(show):
    archive, first = show.archive, show.recordings()["show.wav"].id
    (show / "show.wav").unlink()
    show.add({"show.flac": flac(tape(1, 2, 3, 4))}).index()
    archive.forget(first)
    assert (marked(show, "show.flac"), len(archive.corrections("show.flac"))) == (
        marks(1, 2, 3, 4),
        1,
    )
    heir = show.recordings()["show.flac"].id
    (show / "show.flac").unlink()
    show.index(pruning=True)
    with show.tenant.reading() as connection:
        held = sa.select(revisions.c.analysis).filter_by(owner=show.tenant.owner)
        number = connection.scalar(held)
    assert [r.recording for r in archive.corrections(detached=True)] == [heir]
    archive.forget(heir[:12])
    assert archive.corrections() == []
    with show.tenant.reading() as connection:
        assert connection.scalar(sa.select(analyses.c.number).filter_by(number=number)) is None
    with pytest.raises(NotFoundError):
        archive.forget(heir)


@dataclass
class Tape:
    """A file, as the test knows it."""

    blocks: list[int]
    trim: float = 0
    gain: float = 1
    tags: int = 0
    saved: list[int] = field(default_factory=list)  # its blocks when it was last corrected
    indexed_as: str | None = None

    def content(self, name):
        samples = tape(*self.blocks)[round(self.trim * RATE) :] * self.gain
        return flac(samples) if name.endswith("flac") else wav(samples) + TAG * self.tags


class Studio:
    """Edits files, indexes them and corrects them, in any order."""

    def __init__(self, collection, seed):
        self.collection, self.rng = (
            collection.add({"anchor.wav": wav(tape(1))}),
            random.Random(seed),
        )
        self.numbers = iter(range(10, 10_000))
        self.files, self.bin, self.revisions = {}, {}, 0

    def name(self):
        return f"{next(self.numbers)}.{self.rng.choice(['wav', 'flac'])}"

    def put(self, name, own):
        self.files[name] = own
        self.collection.add({name: own.content(name)})

    def record(self):
        self.put(self.name(), Tape([next(self.numbers) for _ in range(4)]))

    def edit(self, name):
        own, place = self.files[name], self.rng.randrange(len(self.files[name].blocks))
        match self.rng.choice(["tag", "trim", "gain", "mute", "replace", "insert", "move", "cut"]):
            case "tag":
                own.tags += 1
            case "trim":
                own.trim = self.rng.uniform(0, 0.6)
            case "gain":
                own.gain = self.rng.uniform(0.2, 1.5)
            case "mute":
                own.blocks[place] = 0
            case "replace":
                own.blocks[place] = next(self.numbers)
            case "insert":
                own.blocks.insert(place, next(self.numbers))
            case "move":
                own.blocks.append(own.blocks.pop(place))
            case "cut" if len(own.blocks) > 2:
                del own.blocks[place]
        self.put(name, own)

    def rename(self, name):
        (self.collection / name).unlink()
        self.put(self.name(), self.files.pop(name))

    def delete(self, name):
        (self.collection / name).unlink()
        self.bin[name] = self.files.pop(name)
        self.bin[name].indexed_as = None

    def undelete(self):
        if self.bin:
            self.put(*self.bin.popitem())

    def save(self, name):
        self.index()
        own, before = self.files[name], len(self.collection.archive.corrections())
        self.collection.correct(name, marks(*own.blocks, early=own.trim))
        own.saved = list(own.blocks)
        self.revisions += len(self.collection.archive.corrections()) - before

    def index(self):
        self.collection.index(pruning=self.rng.random() < 0.5)
        labels = {label for label, _, _ in detached(self.collection)}
        for name in self.collection.recordings():
            labels.update(label for label, _, _ in marked(self.collection, name))
        for name, own in self.files.items():
            found, right = marked(self.collection, name), near(marks(*own.blocks, early=own.trim))
            assert [span for span in found if span not in right] == [], "it is on other sound"
            assert {f"b{n}" for n in own.saved if n} <= labels, "it is neither applied nor listed"
            shared = set(own.blocks) & set(own.saved) - {0}
            # Under another name, a file is known only if it is mostly the same.
            if own.indexed_as != name and len(shared) < 0.6 * min(
                map(len, (own.blocks, own.saved))
            ):
                own.saved, shared = [], set()
            assert {f"b{n}" for n in shared} <= {label for label, _, _ in found}, (
                "it did not follow"
            )
            own.indexed_as = name
        assert len(self.collection.archive.corrections()) == self.revisions

    def step(self):
        if not self.files or self.rng.random() < 0.08:
            return self.record()
        name = self.rng.choice(sorted(self.files))
        steps = {self.edit: 6, self.rename: 2, self.delete: 1, self.save: 3}
        steps |= {(lambda _: self.undelete()): 2, (lambda _: self.index()): 4}
        return self.rng.choices(list(steps), list(steps.values()))[0](name)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@on_sqlite
def test_no_order_of_edits_indexes_and_saves_loses_or_misplaces_a_correction(collection, seed):
    studio = Studio(collection, seed)
    for _ in range(40):
        studio.step()
    studio.index()
    assert studio.revisions
