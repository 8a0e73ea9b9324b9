"""The option that words the cues, the same over HTTP, on the command line and in Python."""

from pydantic import BaseModel, ConfigDict

from earmark.errors import InvalidOptionError


class CaptionOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    caption_text: list[str] = []
    """Other words for a label's cues in `captions`, as in `music:Musik`. Repeatable."""


def refuse_without_captions(caption_text: object) -> None:
    if caption_text:
        raise InvalidOptionError(
            "caption_text words the cues that are added to subtitles. Give those as captions too."
        )
