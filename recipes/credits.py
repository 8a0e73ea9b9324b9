"""Credit every source of a training corpus, in Markdown."""

import argparse
import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from recipes.debian_copyright import copyright_url, covering, stanzas
from recipes.debian_packages import unpacked

Clip = dict[str, str]
FROM_DEBIAN = ("debian", "sampled-instruments")
HEADER = """# Credits for the training audio

`python -m recipes.credits` writes this list from the corpus's catalogue. Do not edit it.
The clips were cut, resampled and mixed for training.
"""
PACKAGES_HEADER = """
## Debian packages

Each name links to the package's copyright file, which has the full terms. Where that file is
machine-readable, the licences and holders are those that it gives for the names of the files used.
"""


def credit_list(clips: list[Clip], downloads: Path) -> str:
    datasets = grouped(clips, lambda clip: clip["dataset"])
    packaged = [clip for clip in clips if clip["dataset"] in FROM_DEBIAN]
    packages = grouped(packaged, lambda clip: re.split("[/#]", clip["source"])[0])
    lines = [HEADER, "## Datasets\n", *(dataset_credit(*pair) for pair in datasets.items())]
    if packages:
        lines += [PACKAGES_HEADER, *(package_credit(*pair, downloads) for pair in packages.items())]
    return "\n".join(lines) + "\n"


def dataset_credit(name: str, clips: list[Clip]) -> str:
    start = f"- **{plain(name)}** ({amount(clips)})."
    if name == "generated":
        return f"{start} Synthesised by `recipes/generated.py`, from no recording."
    if name in FROM_DEBIAN:
        return f"{start} From the Debian packages below."
    # A source that names a repository on GitHub reads `owner/name:path`.
    found = (re.match(r"([\w.-]+/[\w.-]+):", clip["source"]) for clip in clips)
    homes = sorted({f"<https://github.com/{match[1]}>" for match in found if match})
    return (
        start
        + listed("Licences", (clip["licence"] or "unknown" for clip in clips))
        + listed("By", (clip["author"] for clip in clips if clip["author"] != "unknown"))
        + (f" Copied from {', '.join(homes)}." if homes else "")
    )


def package_credit(package: str, clips: list[Clip], downloads: Path) -> str:
    folder = unpacked(package, downloads)
    docs = folder / "usr/share/doc" / package
    every = stanzas((docs / "copyright").read_text("utf-8", errors="replace"))
    # The source of a sampled instrument names only the package of its sound font.
    files = {clip["source"].rpartition("#")[0].partition("/")[2] for clip in clips} - {""}
    files = files or {font.name for font in folder.rglob("*.sf2")}
    used = {stanza for file in files for stanza in covering(every, file)}
    return (
        f"- [{package}]({copyright_url(docs)}) ({amount(clips)})."
        + listed("Licences", (stanza.licence for stanza in used))
        + listed("Copyright", (holder for stanza in used for holder in stanza.holders()))
    )


def grouped(clips: list[Clip], key: Callable[[Clip], str]) -> dict[str, list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[key(clip)].append(clip)
    return {name: groups[name] for name in sorted(groups, key=str.casefold)}


def amount(clips: list[Clip]) -> str:
    minutes = sum(float(clip["seconds"]) for clip in clips) / 60
    return f"{len(clips)} clip{'s' * (len(clips) != 1)}, {minutes:.1f} min"


def listed(title: str, items: Iterable[str]) -> str:
    names = sorted({plain(item) for item in items} - {""}, key=lambda name: (name.casefold(), name))
    return f" {title}: {'; '.join(names).removesuffix('.')}." if names else ""


def plain(text: str) -> str:
    """The text without e-mail addresses, and escaped so that Markdown shows it as it is."""
    words = re.sub(r"\S+@\S+\.\S+", "", text).split()
    return re.sub(r"[\\`*_<\[\]]", r"\\\g<0>", " ".join(words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a corpus that recipes.teach wrote")
    parser.add_argument("downloads", type=Path, help="where the packages are unpacked")
    parser.add_argument("output", type=Path, help="the Markdown file to write")
    args = parser.parse_args()
    with (args.corpus / "clips.csv").open(newline="", encoding="utf-8") as file:
        clips = list(csv.DictReader(file))
    args.output.write_text(credit_list(clips, args.downloads), "utf-8")


if __name__ == "__main__":
    main()
