"""An analysis as a file that other tools open."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from earmark.exports import annotations, subtitles, tables
from earmark.results import Analysis


class Format(StrEnum):
    JSON = "json"
    CSV = "csv"
    AUDACITY = "audacity"
    RTTM = "rttm"
    TEXTGRID = "textgrid"
    VTT = "vtt"
    SRT = "srt"
    LABEL_STUDIO = "labelstudio"

    @classmethod
    def _missing_(cls, value: object) -> "Format | None":
        return next((member for member in cls if member == str(value).strip().lower()), None)


@dataclass(frozen=True)
class Export:
    write: Callable[[Analysis], str]
    media_type: str
    suffix: str


EXPORTS = {
    Format.JSON: Export(lambda a: a.model_dump_json() + "\n", "application/json", ".json"),
    Format.CSV: Export(tables.write_csv, "text/csv", ".csv"),
    Format.AUDACITY: Export(tables.write_audacity, "text/plain", ".txt"),
    Format.RTTM: Export(tables.write_rttm, "text/plain", ".rttm"),
    Format.TEXTGRID: Export(annotations.write_textgrid, "text/plain", ".TextGrid"),
    Format.VTT: Export(subtitles.write_vtt, "text/vtt", ".vtt"),
    Format.SRT: Export(subtitles.write_srt, "application/x-subrip", ".srt"),
    Format.LABEL_STUDIO: Export(annotations.write_label_studio, "application/json", ".tasks.json"),
}
