"""A cursor holds the sort key of a page's last row, so that new rows shift no later page."""

import base64
import json
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter

from earmark.errors import InvalidOptionError

Key = TypeVar("Key")
# What both databases take.
Number = Annotated[int, Field(ge=-(2**62), le=2**62)]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def write_cursor(*key: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode().rstrip("=")


def read_cursor(cursor: str, shape: TypeAdapter[Key]) -> Key:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(cursor + "=="), strict=True)
    except ValueError as error:
        raise InvalidOptionError(
            "The cursor is not one of this search. Pass `next_cursor` as it came, with the same "
            "other parameters."
        ) from error
