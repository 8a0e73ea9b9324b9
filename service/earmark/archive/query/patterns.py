"""A shell's patterns for names, as conditions that both databases take."""

import re

import sqlalchemy as sa

from earmark.sources.files import display_name
from earmark.sources.names import folded

# A set of characters in brackets, a run of stars, or any one character.
_TOKEN = re.compile(r"\[(?P<not>[!^]?)(?P<set>[^\[\]]+)\]|\*+|.", re.DOTALL)
_RANGE = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def name_matches(name: sa.ColumnElement[str], pattern: str, dialect: str) -> sa.ColumnElement[bool]:
    """Whether the pattern fits a folded name, or what follows one of its slashes."""
    pattern, path = folded(display_name(pattern)), "/" + name
    # This takes brackets as themselves, as names often hold them: `song [live].mp3`.
    like = re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%").replace("?", "_")
    fits = path.like(f"%/{like}", escape="\\")
    tokens = list(_TOKEN.finditer(pattern))
    ranges = [pair for token in tokens for pair in _ranges(token)]
    if not ranges or any(last < first for first, last in ranges):  # such as [2024-03-01]
        return fits
    if dialect == "sqlite":
        return fits | path.bool_op("GLOB")("*/" + "".join(map(_as_glob, tokens)))
    return fits | path.regexp_match(f"/{''.join(map(_as_regex, tokens))}$")


def _ranges(token: re.Match[str]) -> list[tuple[str, str]]:
    return [(first, last or first) for first, last in _RANGE.findall(token["set"] or "")]


def _as_glob(token: re.Match[str]) -> str:
    if token["set"]:
        return f"[{'^' * bool(token['not'])}{token['set']}]"
    return "[[]" if token[0] == "[" else token[0][0]


def _as_regex(token: re.Match[str]) -> str:
    if not token["set"]:
        return {"*": ".*", "?": "."}.get(token[0][0], re.escape(token[0]))
    members = "".join(f"{re.escape(first)}-{re.escape(last)}" for first, last in _ranges(token))
    return f"[{'^' * bool(token['not'])}{members}]"
