"""Time-stamped speech, music, applause and laughter in any audio or video file."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Otherwise ONNX Runtime reports to its maker, and leaves files, from the moment it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Each is loaded on first use, since every command and every child process imports this module.
_MODULES = {
    "Analysis": "library.analysis",
    "Archive": "archive.archive",
    "Detector": "library.detector",
    "EarmarkError": "errors",
    "Opened": "results",
    "Segment": "results",
    "cut": "library.cutting",
    "detect": "library.detector",
    "stream": "library.detector",
}
__all__ = [
    "Analysis",
    "Archive",
    "Detector",
    "EarmarkError",
    "Opened",
    "Segment",
    "cut",
    "detect",
    "stream",
]

if TYPE_CHECKING:
    from earmark.archive.archive import Archive
    from earmark.errors import EarmarkError
    from earmark.library.analysis import Analysis
    from earmark.library.cutting import cut
    from earmark.library.detector import Detector, detect, stream
    from earmark.results import Opened, Segment
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'earmark' has no attribute {name!r}")
        return getattr(import_module(f"earmark.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
