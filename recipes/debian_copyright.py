"""Who holds the copyright of a file in a Debian package, and under which licence.

The machine-readable form, DEP-5, is described at
https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/.
"""

import gzip
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

_METADATA = "https://metadata.ftp-master.debian.org/changelogs/main"
_NOT_A_NAME = re.compile(
    r"<[^>]*>?|\S+@\S+|\(?https?://\S+|^\s*copyright\b|\(c\)|©|\b(19|20)\d\d\b(-\d+)?[,-]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stanza:
    patterns: tuple[str, ...]
    licence: str
    copyright: str

    def holders(self) -> list[str]:
        """One for each line, without years and addresses."""
        names = (
            " ".join(_NOT_A_NAME.sub(" ", line).split()) for line in self.copyright.split("\n")
        )
        return [name for line in names if (name := _tidied(line))]


def _tidied(name: str) -> str:
    return name.replace("( )", "").replace(" ,", ",").strip(" ,.-:;").removeprefix("by ")


def copyright_url(docs: Path) -> str:
    """Where Debian publishes the copyright file that lies in a package's folder of documents."""
    debian = docs / "changelog.Debian.gz"
    with gzip.open(debian if debian.exists() else docs / "changelog.gz") as changelog:
        source, version = changelog.readline().decode().split()[:2]
    version = version.strip("()").split(":")[-1]
    shelf = source[:4] if source.startswith("lib") else source[0]
    return f"{_METADATA}/{shelf}/{source}/{source}_{version}_copyright"


def stanzas(text: str) -> list[Stanza]:
    """The paragraphs that cover files. A copyright file in free prose has none."""
    if not re.match(r"\s*Format", text, re.IGNORECASE):
        return []
    found = []
    for paragraph in re.split(r"\n\s*\n", text):
        fields: dict[str, str] = {}
        for name, value in re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", paragraph, re.MULTILINE):
            fields[name.lower()] = f"{fields.get(name.lower(), '')}\n{value}".strip()
        if "files" in fields:
            patterns = tuple(p.removeprefix("./").rstrip(",") for p in fields["files"].split())
            licence = fields.get("license", "").partition("\n")[0]
            found.append(Stanza(patterns, licence, fields.get("copyright", "")))
    return found


def covering(all_stanzas: list[Stanza], installed: str) -> list[Stanza]:
    """The paragraphs that may cover an installed file.

    Patterns name files in the source tree, whose leading folders change on installation. So the
    patterns that spell out most of the end of the path win, and a tie credits them all.
    """
    parts = PurePosixPath(installed).parts
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    fits = [max((_fit(p, tails) for p in s.patterns), default=-1) for s in all_stanzas]
    best = max([0, *fits])
    return [stanza for stanza, fit in zip(all_stanzas, fits, strict=True) if fit == best]


def _fit(pattern: str, tails: list[str]) -> int:
    """How many literal characters of the pattern's longest matching end there are, or -1."""
    # Top folders such as `data/*` and `fr-*` leave no trace in installed paths, so tie with `*`.
    if re.fullmatch(r"(data/|\w+-)?\*", pattern, re.IGNORECASE):
        return 0
    parts = pattern.rstrip("/").split("/")
    if parts[-1] not in tails[0] and not set("*?") & set(parts[-1]):
        return -1
    for start in range(len(parts)):
        end = "/".join(parts[start:])
        # Without its folder, a name such as `*.ogg` would claim every sound.
        if start and end.startswith("*"):
            break
        if any(fnmatchcase(tail, end) or tail.startswith(f"{end}/") for tail in tails):
            return len(end.replace("*", ""))
    return -1
