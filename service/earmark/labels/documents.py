"""JSON and JSON Lines: Earmark's results, lists of segments, and Label Studio's exports."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from earmark.labels.spans import LabelFileError, Labelling, NotLabelsError, Span
from earmark.labels.times import parse_time
from earmark.sources.listing import has_media_suffix

_Object = dict[str, Any]
_SPACE = re.compile(r"\s*")


def read_json(text: str, source: str) -> list[Labelling]:
    values = _values(text, source)
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if all(isinstance(item, dict) for item in items):
        with _expected_shape(source):
            if all({"label", "start", "end"} <= item.keys() for item in items):
                return _records(items, source)
            if all(_segments_of(item) is not None for item in items):
                return [_result(item, source) for item in items]
            if all("data" in item for item in items) and any(map(_is_task, items)):
                return _tasks(items, source)
            if any(map(_short_regions, items)):
                return [_short_task(x, f"{source}, task {n}") for n, x in enumerate(items, 1)]
    raise NotLabelsError(f"{source} is neither Earmark's JSON nor Label Studio's. Export it again.")


def mark_regions(labelling: Labelling, cell: str, origin: str) -> None:
    """Adds the regions that one cell of Label Studio's CSV holds."""
    with _expected_shape(origin):
        _mark_regions(labelling, _values(cell, origin)[0], origin)


def _values(text: str, source: str) -> list[Any]:
    values, position, decoder = [], 0, json.JSONDecoder()
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        kind = LabelFileError if '"start"' in text else NotLabelsError
        raise kind(f"{source}, line {error.lineno}: {error.msg}. Export it again.") from error
    except (RecursionError, ValueError) as error:
        raise NotLabelsError(f"{source} is no JSON of labels. Export it again.") from error
    return values


@contextmanager
def _expected_shape(source: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise LabelFileError(f"{source}: {error} is missing. Export it again.") from error
    except (IndexError, TypeError, AttributeError) as error:
        raise LabelFileError(f"{source}: a value has the wrong type. Export it again.") from error


def _mark(labelling: Labelling, label: str, times: _Object, origin: str) -> None:
    start, end = (parse_time(str(times[edge]), edge, origin) for edge in ("start", "end"))
    labelling.mark(label, start, end, origin)


def _records(items: list[_Object], source: str) -> list[Labelling]:
    found: dict[str, Labelling] = {}
    best: dict[str, str | None] = {}
    for number, item in enumerate(items, 1):
        name, origin = str(item.get("file", "")), f"{source}, segment {number}"
        if best.setdefault(name, item.get("model")) == item.get("model", best[name]):
            _mark(found.setdefault(name, Labelling(name, origin)), item["label"], item, origin)
    return list(found.values())


def _segments_of(item: _Object) -> list[_Object] | None:
    results = item.get("results")
    holder = results[0] if isinstance(results, list) and results else item
    segments = holder.get("segments") if isinstance(holder, dict) else None
    # A transcript has segments too, but no labels.
    if (
        isinstance(segments, list)
        and "text" not in item
        and all("label" in x for x in segments[:1])
    ):
        return segments
    return None


def _result(item: _Object, source: str) -> Labelling:
    name = item["audio"]["name"] if "results" in item else item.get("source") or item.get("name")
    labelling = Labelling(str(name or ""), source)
    for number, segment in enumerate(_segments_of(item) or (), 1):
        _mark(labelling, segment["label"], segment, f"{source}, segment {number}")
    return labelling


def _is_task(item: _Object) -> bool:
    return bool(item.keys() & {"annotations", "completions", "predictions"})


def _tasks(tasks: list[_Object], source: str) -> list[Labelling]:
    """Once people have worked on a project, a model's predictions are no longer its labels."""
    by_people = [task.get("annotations") or task.get("completions") or [] for task in tasks]
    chosen = (
        [_final(annotations) for annotations in by_people]
        if any(by_people)
        else [next(iter(task.get("predictions") or ()), None) for task in tasks]
    )
    values = [[region.get("value", {}) for region in x["result"]] if x else [] for x in chosen]
    timed = any("start" in value for its in values for value in its)
    found = []
    for number, (task, annotation, its) in enumerate(zip(tasks, chosen, values, strict=True), 1):
        origin = f"{source}, task {number}"
        labelling = Labelling(_audio_of(task["data"]), origin, skipped=annotation is None)
        if timed:
            _mark_regions(labelling, its, origin)
        else:  # a project that classes whole clips
            choices = [label for value in its for label in value.get("choices", ())]
            labelling.spans += [Span(label.strip(), origin=origin) for label in choices]
        found.append(labelling)
    return found


def _final(annotations: list[_Object]) -> _Object | None:
    """The ground truth, or else the one that was changed last."""
    return max(
        (x for x in annotations if not (x.get("was_cancelled") or x.get("skipped"))),
        key=lambda x: (bool(x.get("ground_truth")), x.get("updated_at") or ""),
        default=None,
    )


def _short_regions(task: _Object) -> list[_Object]:
    lists = [value for value in task.values() if isinstance(value, list)]
    return [x for its in lists for x in its if isinstance(x, dict) and {"start", "labels"} <= {*x}]


def _short_task(task: _Object, origin: str) -> Labelling:
    """Label Studio's JSON-MIN."""
    regions = _short_regions(task)
    labelling = Labelling(_audio_of(task), origin, skipped=not (regions or "annotation_id" in task))
    _mark_regions(labelling, regions, origin)
    return labelling


def _mark_regions(labelling: Labelling, values: list[_Object], origin: str) -> None:
    for number, value in enumerate(values, 1):
        for label in value.get("labels", ()):
            _mark(labelling, label, value, f"{origin}, region {number}")


def _audio_of(data: _Object) -> str:
    """A task's field for its audio is named by the project, and may be a signed URL."""
    texts = [value for value in (data.get("audio"), *data.values()) if isinstance(value, str)]
    names = [
        unquote(text.replace("/data/local-files/?d=", "/").partition("?")[0])
        if re.match(r"/data/|\w+://", text)
        else text
        for text in texts
    ]
    return next((name for name in names if has_media_suffix(name)), next(iter(names), ""))
