"""One cut, from the source to its new files and their time map."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from earmark.cutting.destinations import Destination
from earmark.cutting.encoding import Encoding, bit_rate_of, choose_encoding, notices_about
from earmark.cutting.options import CutOptions
from earmark.cutting.plan import PlannedFile, cut_stem, plan_files
from earmark.cutting.render import Order, render
from earmark.cutting.selection import Found, detected, saved
from earmark.cutting.sound import open_sound
from earmark.cutting.tags import Tags
from earmark.cutting.time_map import Cut, CutFile
from earmark.errors import TooLargeError
from earmark.exports.text import encodable, safe_name
from earmark.intervals import within
from earmark.labels import Span

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

MAP_SUFFIX = ".map.json"


@dataclass(frozen=True)
class Cutter:
    name: str  # the source's
    stem: str  # what the new names begin with
    options: CutOptions
    spans: Sequence[Span] | None = None  # saved segments, instead of detection
    max_duration_s: float = math.inf
    max_bytes: float = math.inf
    max_files: float = math.inf

    def cut(
        self,
        file: BinaryIO,
        destination: Destination,
        analyser: "Analyser",
        on_progress: Callable[[], None] = lambda: None,
    ) -> tuple[Cut, Encoding]:
        options, stem = self.options, safe_name(self.stem)
        sound_of = partial(
            open_sound, file, options.track, from_s=options.start, on_progress=on_progress
        )
        # What can be refused is refused before the long work.
        bit_rate = bit_rate_of(file, options.track)
        with sound_of() as sound:
            encoding = choose_encoding(sound, options.format, source_bit_rate=bit_rate)
            notices = notices_about(encoding, sound, options.format)
        suffix = encoding.container.suffix_like(self.name)
        map_name = cut_stem(stem, options) + suffix + MAP_SUFFIX
        destination.check(map_name)

        found = self._find(file, analyser, on_progress)
        planned = plan_files(found, options, stem)
        if len(planned) > self.max_files:
            raise TooLargeError(
                f"This cut has {len(planned)} files, and the limit is {self.max_files}. "
                "Join or drop short segments with min_gap or min_duration."
            )
        names = [planned_file.stem + suffix for planned_file in planned]
        for name in names:
            destination.check(name)
        all_tags = self._tags_for(planned, Tags.of(file, options.track), found)
        orders = [
            Order(partial(destination.create, name), planned_file.pieces, tags)
            for name, planned_file, tags in zip(names, planned, all_tags, strict=True)
        ]
        with sound_of() as sound:
            written = render(
                sound, encoding, orders, max_bytes=self.max_bytes, on_progress=on_progress
            )

        files = [
            CutFile(
                name=name,
                label=planned_file.label and encodable(planned_file.label),
                duration=pieces[-1].end,
                pieces=pieces,
            )
            for name, planned_file, pieces in zip(names, planned, written, strict=True)
            if pieces
        ]
        cut = Cut(
            source=self.name, files=files, warnings=found.warnings + notices, map_name=map_name
        )
        destination.add_map(map_name, cut.model_dump_json(indent=1).encode() + b"\n")
        return cut, encoding

    def _find(self, file: BinaryIO, analyser: "Analyser", on_progress: Callable[[], None]) -> Found:
        limit_s = self.max_duration_s
        if self.spans is None:
            return detected(
                file, self.options, analyser, max_duration_s=limit_s, on_progress=on_progress
            )
        return saved(
            file,
            self.options,
            self.spans,
            known_labels=analyser.bundle.manifest.labels,
            max_duration_s=limit_s,
            on_progress=on_progress,
        )

    def _tags_for(self, planned: Sequence[PlannedFile], tags: Tags, found: Found) -> list[Tags]:
        if self.options.split_at:
            return [tags.for_part(number + 1, len(planned)) for number in range(len(planned))]
        if self.options.clips:
            return [tags.for_clip()] * len(planned)
        return [tags.for_joined(within(planned[0].pieces, found.extent))]
