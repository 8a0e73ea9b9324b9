"""The files that sources stand for. Commands, batches and the trainer all get this one answer."""

import errno
import math
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InvalidOptionError, TooLargeError
from earmark.sources.files import refuse_url
from earmark.sources.locations import in_bucket, objects_named_by
from earmark.sources.names import distinct, folded, with_parent
from earmark.sources.origins import stamp_of_object, stamp_of_status

_BUCKET_URL = re.compile(r"s3://[\w.-]+(/|$)", re.ASCII)
_MEDIA = (
    "3g2 3gp aac ac3 aif aifc aiff amr ape asf au avi bwf caf dts eac3 flac flv m2ts m4a m4b m4v "
    "mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv opus ra rm sph ts tta vob w64 wav webm "
    "wma wmv wv"
)
_MEDIA_SUFFIXES = tuple(f".{suffix}" for suffix in _MEDIA.split())
# Previews, snapshots and bins of Synology, QNAP, NetApp, Windows, macOS and Linux. Most other
# systems start such names with a dot.
_SYSTEM_FOLDER = re.compile(
    r"@(eadir|recycle|recently-snapshot|sharebin|sharesnap|snapshots?|tmp|thumb|transcode|syno.*)"
    r"|#(recycle|snapshot)|~snapshot|\$recycle\.bin|recycle[rd]|system volume information"
    r"|found\.\d{3}|__macosx|network trash folder|temporary items|lost\+found",
    re.IGNORECASE,
)


class File(NamedTuple):
    location: str
    name: str  # within the folder that was given, and unlike any other of its listing
    path: str  # as the user would type it
    expected: bool  # False for a folder's file that may be a note or a picture, and no failure
    stamp: str = ""  # differs once the file has been touched
    modified_at: float = 0.0
    problem: str | None = None  # why it could not be listed


class Listing:
    """Folders are searched in depth and in order of name. Each file comes once.

    Links are followed, except one to a folder above the source, which would bring in all of the
    source's neighbours. `check_link` gets the path and the location of each link to a folder or a
    recording before it is followed, and may raise. Past `most` recordings the listing is refused.
    """

    def __init__(
        self,
        sources: Iterable[str | os.PathLike[str]],
        *,
        exclude: Sequence[str] = (),
        check_link: Callable[[str, str], None] = lambda path, location: None,
        most: float = math.inf,
    ) -> None:
        self.files: dict[str, File] = {}  # by location
        self.failures: dict[str, File] = {}  # what could not be listed
        self.named: set[str] = set()  # the files that were given one by one
        self.roots: set[str] = set()  # the folders given, and those that they link to
        self._linked: set[str] = set()
        self._patterns = list(map(_parts_of, exclude))
        self._check_link = check_link
        self._room = most
        texts = list(dict.fromkeys(os.fspath(source) for source in sources))
        for source in texts:
            _check_source(source)
        for source in texts:
            # `/nas/*` names the system's folders too. One that is named alone is meant.
            own_name = os.path.basename(source.rstrip("/"))
            if not (self._excludes(source) or (texts[1:] and _SYSTEM_FOLDER.fullmatch(own_name))):
                self._add(source)
        if len(texts) > 1:
            self._tell_apart()

    @property
    def prefix(self) -> str:
        """Every location in the sources starts with it."""
        # By characters, since some are URLs.
        return os.path.commonprefix([*self.roots, *self.named, *self._linked])  # noqa: RUF071

    @property
    def entries(self) -> list[File]:
        """The files, and after them what could not be listed."""
        return [*self.files.values(), *self.failures.values()]

    def _add(self, source: str) -> None:
        if in_bucket(source):
            self._add_prefix(source.rstrip("/"))
        elif os.path.isdir(source):
            self._add_tree(source)
        else:
            self._add_single(source, os.path.basename(source), named=True)

    def _add_tree(self, top: str) -> None:
        root = os.path.realpath(top)
        seen = {str(parent) for parent in Path(root).parents}
        self.roots.add(root)
        # Links come last, so that what lies within the root keeps its own name.
        folders, links = deque([(root, "")]), list[str]()
        while folders:
            location, name = folders.popleft()
            if location in seen:
                continue
            seen.add(location)
            below, path = [], os.path.join(top, name)
            for entry in self._scan(location, name, path):
                own_name, own_path = name + entry.name, path + entry.name
                if self._patterns and self._excludes(own_path):
                    continue
                try:
                    if entry.is_file(follow_symlinks=False):
                        self._note(entry.path, own_name, own_path, entry.stat())
                    elif _SYSTEM_FOLDER.fullmatch(entry.name):
                        continue
                    elif entry.is_dir(follow_symlinks=False):
                        below.append((entry.path, f"{own_name}/"))
                    elif entry.is_symlink() and not os.path.isdir(entry):
                        links.append(own_name)
                    elif entry.is_symlink() and (target := os.path.realpath(entry)) not in seen:
                        self._check_link(own_path, target)
                        self.roots.add(target)
                        folders.append((target, f"{own_name}/"))
                except FileNotFoundError:  # deleted this moment
                    continue
                except OSError as error:
                    self._fail(entry.path, own_name, own_path, _unreadable(error))
            folders.extendleft(reversed(below))
        for name in links:
            self._add_single(os.path.join(top, name), name, named=False)

    def _scan(self, location: str, name: str, path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(location) as entries:
                return sorted((e for e in entries if e.name[0] != "."), key=attrgetter("name"))
        except OSError as error:
            self._fail(location, name.rstrip("/") or Path(location).name, path, _unreadable(error))
            return []

    def _add_single(self, path: str, name: str, *, named: bool) -> None:
        """A file that was named, or a link."""
        expected = named or has_media_suffix(name)
        try:
            status = os.stat(path)
        except OSError as error:
            # A link that leads nowhere may stand for a disk that is away, but a loop cannot.
            if expected or error.errno != errno.ELOOP:
                place = os.path.realpath(os.path.dirname(path))
                location = os.path.join(place, os.path.basename(path))
                self._fail(location, name, path, _unreadable(error))
            return
        location = os.path.realpath(path)
        if stat.S_ISREG(status.st_mode):
            if expected and not named:
                self._check_link(path, location)
            self._note(location, name, path, status, expected=expected)
            (self.named if named else self._linked).add(location)
        elif named:
            self._fail(location, name, path, "It is a pipe or a device. Give the path of a file.")

    def _add_prefix(self, url: str) -> None:
        for found in objects_named_by(url):
            stamp = stamp_of_object(found)
            if found.url == url:
                self._keep(File(url, url.rpartition("/")[2], url, True, *stamp))
                self.named.add(url)
                return
            parts = found.url[len(url) + 1 :].split("/")
            paths = ("/".join([url, *parts[: n + 1]]) for n in range(len(parts)))
            hidden = any(p.startswith(".") or _SYSTEM_FOLDER.fullmatch(p) for p in parts)
            if not (hidden or (self._patterns and any(map(self._excludes, paths)))):
                name = "/".join(filter(None, parts))
                self._keep(File(found.url, name, found.url, has_media_suffix(name), *stamp))
        self.roots.add(url)

    def _note(
        self, location: str, name: str, path: str, status: os.stat_result, *, expected: bool = False
    ) -> None:
        expected = expected or has_media_suffix(name)
        self._keep(File(location, name, path, expected, *stamp_of_status(status)))

    def _keep(self, file: File) -> None:
        earlier = self.files.get(file.location)
        if earlier is None or file.expected > earlier.expected:
            self.files[file.location] = file
            self._room -= file.expected
            if self._room < 0:
                raise TooLargeError("The sources hold too many recordings. Name fewer.")

    def _fail(self, location: str, name: str, path: str, problem: str) -> None:
        self.failures[location] = File(location, name, path, True, problem=problem)

    def _excludes(self, path: str) -> bool:
        parts = _parts_of(path if in_bucket(path) else os.path.abspath(path))
        return any(
            0 < len(pattern) <= len(parts)
            # Brackets also stand for themselves, as names often hold them: `song [live].mp3`.
            and all(
                fnmatchcase(part, own) or fnmatchcase(part, own.replace("[", "[[]"))
                for part, own in zip(reversed(parts), reversed(pattern), strict=False)
            )
            for pattern in self._patterns
        )

    def _tell_apart(self) -> None:
        """Files of several sources that share a name gain the folders above it."""
        entries = self.entries
        paths = [f.path if in_bucket(f.path) else os.path.abspath(f.path) for f in entries]
        names = distinct([f.name for f in entries], lambda n, name: with_parent(name, paths[n]))
        for file, name in zip(entries, names, strict=True):
            if name != file.name:
                own = self.failures if file.problem else self.files
                own[file.location] = file._replace(name=name)


def has_media_suffix(name: str) -> bool:
    return name.lower().endswith(_MEDIA_SUFFIXES)


def _check_source(source: str) -> None:
    if not _BUCKET_URL.match(source):
        if not source or "\0" in source or in_bucket(source):
            raise InvalidOptionError(
                f"{source!r:.80} is no source. Give a folder, a file or s3://bucket/prefix."
            )
        refuse_url(source)


def _parts_of(path: str) -> list[str]:
    parts = [part for part in folded(path).replace(os.sep, "/").split("/") if part not in ("", ".")]
    return parts[1:] if parts[:1] == ["**"] and parts[1:] else parts


def _unreadable(error: OSError) -> str:
    if error.errno == errno.ELOOP:
        return "It is a link that leads back to itself. Mend the link, or remove it."
    return f"{error.strerror}. Check the path, its permissions, and that its disk is mounted."
