"""Whatever a program hands over as audio, as a source of blocks."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from earmark.audio.array_source import ArraySource, as_numbers
from earmark.audio.file_source import FileSource
from earmark.audio.pcm import FILE_SIGNATURES, PcmReader
from earmark.audio.source import Source
from earmark.errors import InvalidOptionError, NotAudioError, UndecodableError, UnreadableFileError
from earmark.options import Options
from earmark.sources.files import display_name, open_file

_BYTES = (bytes, bytearray, memoryview)
_PATHS = (str, os.PathLike)
_UNNAMED = "audio"


@contextmanager
def source_of(audio: Any, sample_rate: object, options: Options) -> Iterator[tuple[Source, str]]:
    """The source, and the name to report."""
    if not (isinstance(audio, (_BYTES, _PATHS)) or hasattr(audio, "read")):
        if not (array := as_numbers(audio)).size:
            raise UndecodableError("The array is empty. Give at least one sample.")
        yield ArraySource([array], sample_rate, options), _UNNAMED
        return
    if sample_rate is not None:
        raise InvalidOptionError(
            "A file states its own sample rate, so leave sample_rate out. For raw PCM without a "
            "header, give an array: numpy.frombuffer(data, 'int16')."
        )
    with file_of(audio) as file:
        yield FileSource(file, options), name_of(audio)


@contextmanager
def file_of(audio: Any) -> Iterator[BinaryIO]:
    """A file that can seek. One of the caller's stays open, at the place where it was."""
    if isinstance(audio, _BYTES):
        yield io.BytesIO(audio)
    elif isinstance(audio, _PATHS):
        with open_file(audio) as file:
            yield file
    elif _can_seek(audio):
        place = audio.tell()
        try:
            yield audio
        finally:
            audio.seek(place)
    else:
        # Many M4A files keep their index at the end.
        with tempfile.TemporaryFile() as copy:
            try:
                shutil.copyfileobj(audio, copy)
                copy.flush()
            except OSError as error:
                raise UnreadableFileError(
                    f"Copying the stream to a temporary file failed ({error}). "
                    "Check the stream and the free space, and try again."
                ) from error
            yield copy


def name_of(audio: object) -> str:
    name = audio if isinstance(audio, _PATHS) else getattr(audio, "name", None)
    return display_name(Path(os.fsdecode(name)).name) if isinstance(name, _PATHS) else _UNNAMED


def _can_seek(file: Any) -> bool:
    try:
        nothing = file.read(0)
    except (OSError, ValueError, TypeError) as error:
        raise UnreadableFileError(
            f"The file is closed, or not open for reading ({error}). Open it with mode 'rb'."
        ) from error
    if not isinstance(nothing, bytes):
        raise UnreadableFileError("The file does not give bytes. Open it with mode 'rb'.")
    return hasattr(file, "seekable") and bool(file.seekable())


def chunk_source(chunks: object, sample_rate: object, options: Options) -> Source:
    if isinstance(chunks, (_BYTES, _PATHS, io.IOBase)) or not isinstance(chunks, Iterable):
        raise NotAudioError(
            f"`stream` takes an iterable of chunks, and got a {type(chunks).__name__}. "
            "For a whole file, use `detect`."
        )
    return ArraySource(_arrays(chunks), sample_rate, options)


def _arrays(chunks: Iterable[object]) -> Iterator[object]:
    pcm = PcmReader("s16le")
    for number, chunk in enumerate(chunks):
        if not isinstance(chunk, _BYTES):
            yield chunk
        elif number or not bytes(chunk[:4]).startswith(FILE_SIGNATURES):
            yield pcm.read(bytes(chunk))
        else:
            raise NotAudioError(
                "These bytes begin a file, and `stream` takes raw 16-bit PCM. "
                "For a file, use `detect`."
            )
