"""`earmark.Detector`, `earmark.detect` and `earmark.stream`.

The numerical libraries are imported on first use, so that loading a saved analysis needs none.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TypeAlias

from earmark.detection.events import CloseEvent, OpenEvent
from earmark.errors import InvalidOptionError
from earmark.library.analysis import Analysis
from earmark.library.arguments import Folder, Names, Numbers, options_from
from earmark.options import Options, TrackChoice
from earmark.results import Opened, Segment

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from earmark.detection.catalogue import Label


class AudioDecoder(Protocol):
    """As in TorchCodec, which Hugging Face's `datasets` gives for an audio column."""

    def get_all_samples(self) -> Any: ...


Audio: TypeAlias = (
    "str | os.PathLike[str] | bytes | BinaryIO | ArrayLike | Mapping[str, Any] | AudioDecoder"
)


class Detector:
    """Models and rules, checked once and used for many recordings.

    Threads may share it, and it can be pickled for other processes, together with its models.
    `model` and `label` take one name or several. `threshold`, `sustain`, `min_duration`, `min_gap`,
    `pad` and `max_segment` take one number, or one per label, like `{"laughter": 0.3}`. Without
    `bundle`, a folder or `"open"`, that of EARMARK_BUNDLE is used, or else the default one.
    """

    def __init__(
        self,
        bundle: Folder = None,
        *,
        model: Names = (),
        label: Names = (),
        threshold: Numbers = None,
        sustain: Numbers = None,
        min_duration: Numbers = None,
        min_gap: Numbers = None,
        pad: Numbers = None,
        max_segment: Numbers = None,
    ) -> None:
        from earmark.detection.plan import plan_models
        from earmark.library.bundles import analyser_for

        self._options = options_from(
            model=model,
            label=label,
            threshold=threshold,
            sustain=sustain,
            min_duration=min_duration,
            min_gap=min_gap,
            pad=pad,
            max_segment=max_segment,
        )
        self._analyser = analyser_for(bundle)
        plan_models(self._analyser.bundle.manifest, self._options)

    def __getstate__(self) -> tuple[Options, bytes]:
        from earmark.detection.plan import plan_models
        from earmark.library.bundles import packed

        bundle = self._analyser.bundle
        models = [plan.entry.name for plan in plan_models(bundle.manifest, self._options)]
        return self._options, packed(bundle, models)

    def __setstate__(self, state: tuple[Options, bytes]) -> None:
        from earmark.library.bundles import unpacked

        self._options, bundle = state
        self._analyser = unpacked(bundle)

    def labels(self) -> "list[Label]":
        """All that `label` takes with this bundle, as `earmark labels` lists it."""
        from earmark.detection.catalogue import list_labels

        return list_labels(self._analyser.bundle.manifest)

    def detect(
        self,
        path: Audio,
        sample_rate: float | None = None,
        *,
        start: float = 0.0,
        end: float | None = None,
        track: TrackChoice | None = None,
        channel: int | None = None,
        scores: bool = False,
        peaks: bool = False,
    ) -> Analysis:
        """As `earmark.detect`."""
        from earmark.library.inputs import source_of

        options = self._options.changed(
            start=start, end=end, track=track, channel=channel, scores=scores, peaks=peaks
        )
        with source_of(path, sample_rate, options) as (source, name):
            return Analysis(**dict(self._analyser.analyse(source, name=name, options=options)))

    def stream(
        self,
        chunks: "Iterable[bytes | ArrayLike]",
        sample_rate: float = 16_000,
        *,
        channel: int | None = None,
    ) -> Iterator[Opened | Segment]:
        """As `earmark.stream`."""
        from earmark.detection.live import LiveRun
        from earmark.library.inputs import chunk_source

        options = self._options.changed(channel=channel)
        source, run = chunk_source(chunks, sample_rate, options), LiveRun(self._analyser, options)
        if len(run.models) > 1:
            raise InvalidOptionError(f"A stream follows one model. Choose from {run.models}.")
        return (
            event.plain()
            for event in run.follow(source.blocks())
            if isinstance(event, OpenEvent | CloseEvent)
        )


def detect(
    path: Audio,
    sample_rate: float | None = None,
    *,
    model: Names = (),
    label: Names = (),
    threshold: Numbers = None,
    sustain: Numbers = None,
    min_duration: Numbers = None,
    min_gap: Numbers = None,
    pad: Numbers = None,
    max_segment: Numbers = None,
    start: float = 0.0,
    end: float | None = None,
    track: TrackChoice | None = None,
    channel: int | None = None,
    scores: bool = False,
    peaks: bool = False,
    bundle: Folder = None,
) -> Analysis:
    """Analyse one recording, on the calling thread.

    `path` is an audio or video file: its path, its bytes, or the open file. Or it is an array of
    integers or floats with its `sample_rate`, shaped (samples,), (samples, channels) or
    (channels, samples). Or it is a value of an audio column of Hugging Face's `datasets`.
    The options are those of `POST /v1/detect`, given as for `Detector`.
    Bad input raises `EarmarkError`.
    """
    detector = Detector(
        bundle,
        model=model,
        label=label,
        threshold=threshold,
        sustain=sustain,
        min_duration=min_duration,
        min_gap=min_gap,
        pad=pad,
        max_segment=max_segment,
    )
    return detector.detect(
        path,
        sample_rate,
        start=start,
        end=end,
        track=track,
        channel=channel,
        scores=scores,
        peaks=peaks,
    )


def stream(
    chunks: "Iterable[bytes | ArrayLike]",
    sample_rate: float = 16_000,
    *,
    model: Names = (),
    label: Names = (),
    threshold: Numbers = None,
    sustain: Numbers = None,
    min_duration: Numbers = None,
    min_gap: Numbers = None,
    pad: Numbers = None,
    max_segment: Numbers = None,
    channel: int | None = None,
    bundle: Folder = None,
) -> Iterator[Opened | Segment]:
    """Follow audio as it arrives: an `Opened` once a segment has begun, its `Segment` at its end.

    Chunks may have any length. Each is an array as for `detect`, or bytes of raw 16-bit mono PCM.
    The segments are those that `detect` finds with the same model, by default the best.
    """
    detector = Detector(
        bundle,
        model=model,
        label=label,
        threshold=threshold,
        sustain=sustain,
        min_duration=min_duration,
        min_gap=min_gap,
        pad=pad,
        max_segment=max_segment,
    )
    return detector.stream(chunks, sample_rate, channel=channel)
