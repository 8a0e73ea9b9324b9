import gzip
from pathlib import Path

from recipes.credits import credit_list
from recipes.debian_audio import chosen_files

COPYRIGHT = """Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/

Files: *
Copyright: 2001 Pat Programmer <pat@example.org>
License: GPL-2+

Files: assets/music/*
Copyright: 2003-2005, Mo Musician <mo at example dot org>
           © 2007 Sam Singer sam@example.org
License: CC-BY-3.0

Files: assets/music/unused.ogg
Copyright: Una Unused
License: CC-BY-SA-4.0
"""


def clip(dataset: str, source: str, licence: str = "", author: str = "") -> dict[str, str]:
    credit = {"licence": licence, "author": author}
    return {"dataset": dataset, "source": source, "seconds": "30", **credit}


def unpack(downloads: Path, package: str, copyright_text: str) -> None:
    docs = downloads / package / "usr/share/doc" / package
    docs.mkdir(parents=True)
    (docs / "copyright").write_text(copyright_text, "utf-8")
    (docs / "changelog.Debian.gz").write_bytes(gzip.compress(b"game (1:2.0-3) unstable;\n"))


def test_a_package_is_credited_to_the_holders_of_the_files_used(tmp_path: Path) -> None:
    unpack(tmp_path, "game-data", COPYRIGHT)
    text = credit_list([clip("debian", "game-data/usr/share/game/music/theme.ogg#0")], tmp_path)
    assert text.endswith("0.5 min). Licences: CC-BY-3.0. Copyright: Mo Musician; Sam Singer.\n")


def test_a_copyright_file_in_prose_is_linked(tmp_path: Path) -> None:
    unpack(tmp_path, "font", "Made by Pat, and free for all.")
    text = credit_list([clip("sampled-instruments", "font#7")], tmp_path)
    assert "[font](https://metadata.ftp-master.debian.org/changelogs/main/g/game/" in text
    assert "/game_2.0-3_copyright)" in text


def test_a_dataset_names_each_author_once_and_no_address(tmp_path: Path) -> None:
    authors = ("Bo bo@example.org", "_al_", "_al_", "")
    clips = [clip("songs", "owner/songs:a.mp3", "CC0", author) for author in authors]
    assert credit_list(clips, tmp_path).endswith(
        r"- **songs** (4 clips, 2.0 min). Licences: CC0. By: \_al\_; Bo."
        " Copied from <https://github.com/owner/songs>.\n"
    )


def test_the_last_row_that_matches_a_file_gives_its_kind(tmp_path: Path) -> None:
    (tmp_path / "game").mkdir()
    for name in ("dog.ogg", "click.ogg"):
        (tmp_path / "game" / name).touch()
    rows = [
        {"package": "game", "kind": "effect", "most": "9", "pattern": "/"},
        {"package": "game", "kind": "dog", "most": "9", "pattern": "/dog"},
    ]
    kinds = {path.stem: row["kind"] for path, row in chosen_files(rows, tmp_path).items()}
    assert kinds == {"dog": "dog", "click": "effect"}
