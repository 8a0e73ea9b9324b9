"""`earmark.Analysis`: the result, with what a Python user does with it."""

import os
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import ValidationError

from earmark.errors import InvalidOptionError
from earmark.library.arguments import Names, options_from
from earmark.options import describe_errors
from earmark.results import Analysis as PlainAnalysis
from earmark.sources.files import open_file


class Analysis(PlainAnalysis):
    """The same fields as the reply of `POST /v1/detect`."""

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read back what `export("json")`, the service or the command line wrote."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InvalidOptionError(
                f"This is not an analysis saved as JSON. {describe_errors(error.errors())}"
            ) from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """As `from_json`, from a file."""
        with open_file(path) as file:
            return cls.from_json(file.read())

    def to_records(self, *, model: Names = ()) -> list[dict[str, str | float]]:
        """One flat dict per segment of the best model, or of those named. Keys as in the CSV."""
        return [
            {"file": self.audio.name, "model": result.model, **segment.model_dump()}
            for result in self._narrowed(None, model).results
            for segment in result.segments
        ]

    def export(
        self,
        format: str = "json",
        *,
        model: Names = (),
        frame_rate: float | None = None,
        timecode: str | None = None,
        captions: str | os.PathLike[str] | None = None,
        caption_text: Mapping[str, str] | Sequence[str] = (),
    ) -> str:
        """The text of a file for another tool. Without `model`, only JSON holds every model.

        `frame_rate` and `timecode` replace the file's own, in the formats that count frames.
        `captions` is the path of subtitles, which `srt` and `vtt` then give with the sounds added.
        `caption_text` gives labels other words there: `{"music": "Musik"}`.
        """
        from earmark.captions.merge import Captions
        from earmark.captions.options import refuse_without_captions
        from earmark.exports import EXPORTS, Format
        from earmark.exports.timecode import TimecodeOptions

        try:
            chosen = Format(format)
        except ValueError as error:
            raise InvalidOptionError(
                f"There is no format {format!r:.80}. Choose from {', '.join(Format)}."
            ) from error
        clock = TimecodeOptions.checked(frame_rate=frame_rate, timecode=timecode)
        if captions is None:
            refuse_without_captions(caption_text)
            export = EXPORTS[chosen]
        else:
            labels = [label for result in self.results for label in result.totals]
            export = Captions.load(captions, chosen, caption_text, labels).export
        return export.write(clock.applied_to(self._narrowed(chosen, model)))

    def _narrowed(self, format: str | None, model: Names) -> PlainAnalysis:
        from earmark.detection.plan import narrowed

        return narrowed(self, format, options_from(model=model).model)

    def _repr_html_(self) -> str:
        from earmark.library.notebook import timeline_svg

        return timeline_svg(self)
