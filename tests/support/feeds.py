"""Recordings with given scores, put into an archive without any audio."""

import secrets
from functools import cache

import numpy as np

from earmark.archive.index.entries import Entry, keep, result_of
from earmark.archive.index.source_settings import SourceSettings
from earmark.arrays import TimedArray
from earmark.clock import STEP_SECONDS
from earmark.detection.bundle import load_bundle
from earmark.detection.findings import LEVELS, Findings, scores_name
from earmark.detection.plan import overridden
from earmark.detection.segments import find_segments, in_order, totals_of
from earmark.options import Options
from earmark.sources.origins import Origin
from support.analyses import analysis
from support.media import LABELS

BERLIN = "Europe/Berlin"
PLAIN = Options()
manifest = cache(lambda: load_bundle().manifest)


def sound_of(seconds, spans=()):
    """Whether each of the four labels and silence is present, by step."""
    present = np.zeros((round(seconds / STEP_SECONDS), 5), bool)
    for label, *edges in spans:
        first, end = (round(edge / STEP_SECONDS) for edge in edges)
        present[first:end, [*LABELS, "silence"].index(label)] = True
    return present


def segments_in(present, options=PLAIN):
    rules, duration = overridden(manifest().models[0].rules, options), len(present) * STEP_SECONDS
    return in_order(
        segment
        for label, own in zip(LABELS, present.T, strict=False)
        for segment in find_segments(
            np.float32(own * 0.99), label, rules[label], duration_s=duration
        )
    )


def log(tenant, path, present, *, modified_at=0.0, options=PLAIN, **settings):
    """Its id."""
    model, segments = manifest().models[0].name, segments_in(present, options)
    plain = analysis(path, [], [model], duration=round(len(present) * STEP_SECONDS, 3))
    found = {"segments": segments, "totals": totals_of(segments, LABELS)}
    update = {"results": [plain.results[0].model_copy(update=found)], "bundle": "given"}
    arrays = {
        scores_name(model): TimedArray(0, STEP_SECONDS, np.uint16(np.rint(present[:, :4] * 990.0))),
        LEVELS: TimedArray(0, STEP_SECONDS, np.uint8(40 + present[:, 4:] * 100)),
    }
    result = result_of(Findings(plain.model_copy(update=update), arrays), options, manifest())
    origin = Origin(f"/log/{path}", "", "", modified_at, secrets.token_hex(16))
    given = SourceSettings(**{"timezone": BERLIN} | settings)
    with tenant.writing() as connection:
        entry = Entry(tenant.owner, path, "", origin, result, None, settings=given)
        return keep(connection, entry).id
