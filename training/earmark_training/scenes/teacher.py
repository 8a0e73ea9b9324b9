"""A larger model that listens to every scene, so that the net can learn what it hears."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from earmark.arrays import Floats

# A teacher gives its first row of scores at a scene's start, and then one every so many steps.
TEACHER_HOP_STEPS = 8

Listen = Callable[[Floats], Floats]  # samples -> log-odds, as (rows, classes)


@dataclass(frozen=True)
class Vote:
    """How much one of the teacher's classes, as the net has learnt it, counts towards a label.

    A negative share counts against the label.
    """

    column: int
    share: float


@dataclass(frozen=True)
class Teacher:
    name: str
    listen: Listen  # its `repr` names the cached scenes, and it must survive pickling
    votes: Mapping[str, Sequence[Vote]]
