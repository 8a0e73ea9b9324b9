"""One listing serves `detect`, `cut`, `index`, batches and the trainer."""

import pytest

from earmark.errors import InvalidOptionError
from earmark.server.batches.roots import Roots
from earmark.sources.listing import Listing


def make(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(b"x")


def names(*sources, **options):
    return [file.name for file in Listing(sources, **options).files.values()]


def test_links_are_followed_once_and_never_to_a_folder_above_the_source(tmp_path):
    make(tmp_path, "in/real/a.wav", "outside/b.wav", "neighbour.wav")
    links = {"alias": "real", "up": "..", "out": "../outside", "twin.wav": "real/a.wav"}
    for name, target in (links | {"loop": "loop", "loop.wav": "loop.wav"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    listing = Listing([tmp_path / "in"])
    assert [file.name for file in listing.files.values()] == ["real/a.wav", "out/b.wav"]
    (failure,) = listing.failures.values()
    assert (failure.name, "leads back to itself" in failure.problem) == ("loop.wav", True)
    items = Roots([str(tmp_path)]).items([str(tmp_path / "in")], exclude=[], most=10)
    assert [item.name for item in items] == ["real/a.wav", "out/b.wav", "loop.wav"]


@pytest.mark.parametrize(
    "folder",
    ["@eaDir", "#recycle", "@Recycle", "$RECYCLE.BIN", "System Volume Information", ".Trash"],
)
def test_a_systems_own_folders_are_left_out_unless_one_is_named_alone(tmp_path, folder):
    make(tmp_path, "@home/a.wav", f"{folder}/b.wav", f"@home/{folder}/c.wav")
    assert names(tmp_path) == ["@home/a.wav"]
    assert names(tmp_path / folder) == ["b.wav"]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("drafts", ["2024/a [live].wav", "2024/b.MP3"]),
        ("drafts/", ["2024/a [live].wav", "2024/b.MP3"]),
        ("*.mp3", ["2024/a [live].wav", "2024/drafts/c.wav", "drafts/d.wav"]),
        ("2024/drafts", ["2024/a [live].wav", "2024/b.MP3", "drafts/d.wav"]),
        ("*[live].wav", ["2024/b.MP3", "2024/drafts/c.wav", "drafts/d.wav"]),
    ],
)
def test_exclude_takes_a_file_or_a_folder_at_any_depth(tmp_path, pattern, left):
    make(tmp_path, "2024/a [live].wav", "2024/b.MP3", "2024/drafts/c.wav", "drafts/d.wav")
    assert names(tmp_path, exclude=[pattern]) == left


def test_only_names_that_clash_gain_their_folders(tmp_path):
    make(tmp_path, "2023/show.wav", "2024/show.wav", "2024/gala.wav")
    found = names(tmp_path / "2023", tmp_path / "2024")
    assert found == ["2023/show.wav", "gala.wav", "2024/show.wav"]


@pytest.mark.parametrize("source", ["http://127.0.0.1:1/a.mp3", "s3://", "s3:///radio", ""])
def test_what_is_no_source_is_refused_before_anything_is_listed(source, monkeypatch, tmp_path):
    monkeypatch.delattr(Listing, "_add")
    with pytest.raises(InvalidOptionError, match="Give a folder"):
        Listing([tmp_path, source])
