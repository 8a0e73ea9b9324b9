"""What parent and child tell each other. The open file travels beside the `Job`."""

from dataclasses import dataclass

from earmark.options import Options

READY = "ready"
ALIVE = "alive"


@dataclass(frozen=True)
class Job:
    name: str
    options: Options
    max_duration_s: float
