"""The Python library: what `import earmark` gives."""

from earmark.errors import EarmarkError
from earmark.library.analysis import Analysis
from earmark.library.cutting import cut
from earmark.library.detector import Detector, detect, stream
from earmark.results import Opened, Segment

__all__ = ["Analysis", "Detector", "EarmarkError", "Opened", "Segment", "cut", "detect", "stream"]
