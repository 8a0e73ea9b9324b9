"""What a search by example asks and answers, over HTTP, in Python and in commands."""

from pydantic import BaseModel, ConfigDict, Field

from earmark.archive.schemas import LengthFilters, Moment, Page, Texts

AIRING_SIMILARITY = 0.9


class SimilarSearch(LengthFilters):
    label: Texts = Field([])
    """Look only where the recordings have this label. Repeatable."""
    min_similarity: float = Field(0, ge=0, le=1)
    """Leave out hits that are less alike. 0.9 lists the airings of the very sound, and no more."""


class Hit(Moment):
    """A stretch that is like the examples. Its label is `airing` or `similar`."""

    similarity: float
    """From 0.9 to 1 for an airing of the very sound, and at most 0.85 for any other."""


class Hits(Page[Hit]):
    """Its `unsearched` is as in `HitPage`."""


class HitPage(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    hits: list[Hit]
    """The most alike first."""
    unsearched: int
    """How many of the chosen recordings have no vectors of the examples' net, or were not
    analysed for a named sound that the search names."""
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""
