"""Whatever a program hands over as audio, as a source of blocks."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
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
    if hasattr(audio, "get_all_samples"):
        audio = _decoded(audio)
    name = name_of(audio.get("path") if isinstance(audio, Mapping) else audio)
    if isinstance(audio, Mapping):
        audio, sample_rate = _content(audio, sample_rate)
    if not (isinstance(audio, (_BYTES, _PATHS)) or hasattr(audio, "read")):
        if not (array := as_numbers(audio)).size:
            raise UndecodableError("The array is empty. Give at least one sample.")
        yield ArraySource([array], sample_rate, options), name
        return
    if sample_rate is not None:
        raise InvalidOptionError(
            "A file states its own sample rate, so leave sample_rate out. For raw PCM without a "
            "header, give an array: numpy.frombuffer(data, 'int16')."
        )
    with file_of(audio) as file:
        yield FileSource(file, options), name


def _decoded(decoder: Any) -> dict[str, Any]:
    """A TorchCodec decoder as an audio dict. `datasets` notes the path in its metadata."""
    try:
        samples = decoder.get_all_samples()
    except (RuntimeError, ValueError) as error:
        raise UndecodableError(
            f"The {type(decoder).__name__} gave no samples ({error}). Give the file's bytes or "
            "its path, as a dataset does after cast_column('audio', Audio(decode=False))."
        ) from error
    path = getattr(getattr(decoder, "metadata", None), "path", None)
    return {"array": samples.data, "sampling_rate": samples.sample_rate, "path": path}


def _content(audio: Mapping[str, Any], sample_rate: object) -> tuple[Any, object]:
    """What a Hugging Face audio dict holds, and its rate. Its path may be no more than a name."""
    keys = [key for key in ("array", "raw", "bytes", "path") if audio.get(key) is not None]
    # A whole row may have a column `path` too, which leads to other audio or to none.
    if not keys or "audio" in audio:
        raise NotAudioError(
            f"A dict with the keys {list(audio)!r:.120} is not audio. Give one with 'array' and "
            "'sampling_rate', or with 'bytes' or 'path'. Of a dataset's row, give row['audio']."
        )
    own_rate = audio.get("sampling_rate")
    if keys[0] in ("bytes", "path") or own_rate is None:
        return audio[keys[0]], sample_rate
    if sample_rate not in (None, own_rate):
        raise InvalidOptionError(
            f"The audio states a rate of {own_rate!r:.40}, and sample_rate is {sample_rate!r:.40}. "
            "Leave sample_rate out."
        )
    return audio[keys[0]], own_rate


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
