"""Time-stamped speech, music, applause and laughter in any audio or video file."""

from earmark.errors import EarmarkError
from earmark.python_api import detect
from earmark.results import Analysis, Segment

__all__ = ["Analysis", "EarmarkError", "Segment", "detect"]
