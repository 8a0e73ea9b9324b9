"""Folders of recordings, and what the archive holds of them."""

import json
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import earmark_models
from earmark.archive.analysis import analysis_of
from earmark.archive.index.run import IndexRun
from earmark.archive.query.search import find_recordings
from earmark.archive.records import correct, read_recording
from earmark.archive.schemas import Search
from earmark.archive.tenant import Archive
from earmark.options import Options
from earmark.processes.pool import ProcessPool
from earmark.results import Segment
from earmark.sources.listing import Listing
from support.media import RATE, programme, wav

CLAPPING = [("applause", 0.5, 2.5)]


def samples(number, seconds=4):
    """Speech or music that differs with the number."""
    return np.resize(np.roll(programme(), -round((2 + 1.37 * number) * RATE)), seconds * RATE)


@cache
def sound(number, seconds=4):
    return wav(samples(number, seconds))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sound(content) if isinstance(content, int) else content)
    return path


def segments(spans):
    return [Segment(label=label, start=start, end=end, confidence=1) for label, start, end in spans]


def spans(analysis):
    return [(s.label, s.start, s.end) for s in analysis.segments]


def eager_bundle(folder):
    """The shipped models under thresholds of 0, so that they find every label everywhere."""
    shutil.copytree(earmark_models.FOLDER, folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    for rule in manifest["models"][0]["rules"].values():
        rule.update(threshold=0, min_duration=0)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


@dataclass
class Collection:
    archive: Archive
    pool: ProcessPool
    folder: Path

    def __truediv__(self, name):
        return self.folder / name

    def add(self, files):
        for name, content in files.items():
            write(self / name, content)
        return self

    def index(self, *sources, exclude=(), **options):
        """The counts that are not zero. The rest of the summary is left in `summary`."""
        run = IndexRun(self.archive, self.pool, 1)
        self.summary = run.summary
        run.index(Listing(sources or [self.folder], exclude=exclude), **options)
        failed = {"failed": len(run.summary.failures)} if run.summary.failures else {}
        return dict(+run.summary.counts) | failed

    def recordings(self):
        found = find_recordings(self.archive, Search()).recordings
        assert len({recording.name for recording in found}) == len(found)
        return {recording.name: recording for recording in found}

    def corrected(self):
        return [name for name, recording in self.recordings().items() if recording.corrected]

    def correct(self, name, given=CLAPPING):
        return correct(self.archive, self.recordings()[name].id, segments(given), None).recording.id

    def analysis(self, name, *, corrections=True, **options):
        stored = read_recording(self.archive, self.recordings()[name].id)
        return analysis_of(stored, Options(**options), corrections=corrections)

    def spans(self, name, **options):
        return spans(self.analysis(name, **options))
