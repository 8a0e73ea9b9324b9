"""Folders of recordings, and what the archive holds of them."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import earmark_models
from earmark import Archive
from earmark.archive.index.run import IndexRun
from earmark.archive.index.source_settings import SourceSettings
from earmark.archive.tenant import Tenant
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
    tenant: Tenant
    pool: ProcessPool
    folder: Path

    @property
    def archive(self):
        return Archive.of(self.tenant.engine, self.tenant.owner)

    def __truediv__(self, name):
        return self.folder / name

    def add(self, files):
        for name, content in files.items():
            write(self / name, content)
        return self

    def index(self, *sources, exclude=(), **options):
        """The counts that are not zero. The rest of the summary is left in `summary`."""
        run = IndexRun(self.tenant, lambda _: nullcontext(self.pool), 1)
        self.summary = run.summary
        run.index(Listing(sources or [self.folder], exclude=exclude), SourceSettings(), **options)
        failed = {"failed": len(run.summary.failures)} if run.summary.failures else {}
        return dict(+run.summary.counts) | failed

    def recordings(self):
        found = self.archive.search()
        assert len({recording.name for recording in found}) == len(found)
        return {recording.name: recording for recording in found}

    def corrected(self):
        return [name for name, recording in self.recordings().items() if recording.corrected]

    def correct(self, name, given=CLAPPING):
        return self.archive.correct(self.recordings()[name].id, segments(given)).id

    def analysis(self, name, **options):
        return self.archive.get(self.recordings()[name].id, **options)

    def spans(self, name, **options):
        return spans(self.analysis(name, **options))
