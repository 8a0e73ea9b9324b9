"""A bundle is a folder: `manifest.json` and ONNX files. Nothing in it is code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

import earmark_models
from earmark import clock
from earmark.detection.segments import Rule
from earmark.errors import BundleError
from earmark.features import FEATURES_VERSIONS, FeatureKind
from earmark.options import describe_errors

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class FeatureSettings(BaseModel):
    """The clock that all of a bundle's models share."""

    version: int = 1
    sample_rate: int = clock.SAMPLE_RATE
    frame_samples: int = clock.FRAME_SAMPLES
    step_frames: int = clock.STEP_FRAMES


class ModelEntry(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: str
    family: str
    file: str = Field(pattern=r"^[\w.-]+$")
    features: FeatureKind
    features_version: int = 1
    """The first bundles do not name it."""
    steps_back: int = Field(0, ge=0)
    """How many earlier steps a score depends on."""
    steps_ahead: int = Field(0, ge=0)
    labels: list[str] = Field(min_length=1)
    """The columns of the graph's output `scores`."""
    rules: dict[str, Rule]
    scores: dict[str, dict[str, float]] = {}
    """Frame F1, precision and recall in percent, on scenes from the held-out groups."""
    training: dict[str, JsonValue] = {}
    background: str | None = Field(None, pattern=r"^[\w.-]+$")
    """Embeddings of ordinary sounds, for `earmark train --extend` and for search by example."""
    live: str | None = Field(None, pattern=r"^[\w.-]+$")
    """The same net as a graph that carries its context, which makes live audio much cheaper."""

    @property
    def files(self) -> list[str]:
        return [name for name in (self.file, self.background, self.live) if name]


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    features: FeatureSettings = FeatureSettings()
    labels: list[str]
    models: list[ModelEntry] = Field(min_length=1)
    """Best first."""

    @property
    def net(self) -> ModelEntry | None:
        """The model that has an embedding."""
        return next((entry for entry in self.models if entry.background), None)


@dataclass(frozen=True)
class Bundle:
    """Held whole in memory, so that training into its folder cannot break a running server."""

    folder: Path
    manifest: Manifest
    graphs: Mapping[str, bytes] = field(repr=False)  # by model
    live_graphs: Mapping[str, bytes] = field(repr=False)
    id: str
    background: bytes = field(repr=False)  # the net's


def load_bundle(folder: Path | None = None) -> Bundle:
    """Read and check a bundle. Without a folder, the bundle that ships with Earmark."""
    folder = folder or earmark_models.FOLDER
    document = _read_manifest(folder / MANIFEST)
    manifest = _checked(document, folder / MANIFEST)
    try:
        graphs = {entry.name: (folder / entry.file).read_bytes() for entry in manifest.models}
        live = {e.name: (folder / e.live).read_bytes() for e in manifest.models if e.live}
        backgrounds = [
            (folder / e.background).read_bytes() for e in manifest.models if e.background
        ]
    except OSError as error:
        if _read_manifest(folder / MANIFEST) != document:  # a trainer has just replaced it
            return load_bundle(folder)
        raise BundleError(
            f"{error.filename} is missing or unreadable ({error.strerror}). "
            "Copy the whole bundle folder."
        ) from error
    # Of the document as it was written, so that an upgrade of Earmark changes no id.
    content = hashlib.sha256(json.dumps(document, sort_keys=True).encode())
    for graph in graphs.values():
        content.update(graph)
    return Bundle(
        folder, manifest, graphs, live, content.hexdigest()[:16], b"".join(backgrounds[:1])
    )


def _read_manifest(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BundleError(
            f"Cannot read {path} ({error}). Name a folder that `earmark train` wrote."
        ) from error


def _checked(document: object, path: Path) -> Manifest:
    if isinstance(document, dict) and document.get("format") != FORMAT_VERSION:
        raise BundleError(
            f"{path} has format {document.get('format')}, and this Earmark reads format "
            f"{FORMAT_VERSION}. Upgrade Earmark."
        )
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise BundleError(f"{path} is damaged: {describe_errors(error.errors())}") from error
    if manifest.features != FeatureSettings():
        raise BundleError(
            f"{path} needs the features {manifest.features}, and this Earmark computes "
            f"{FeatureSettings()}. Upgrade Earmark, or train the bundle again."
        )
    for entry in manifest.models:
        if entry.features_version not in FEATURES_VERSIONS:
            raise BundleError(
                f"{path}: {entry.name} needs version {entry.features_version} of the features, "
                "which this Earmark does not compute. Upgrade Earmark."
            )
        if set(entry.rules) != set(entry.labels):
            raise BundleError(f"{path}: give {entry.name} one rule for each of {entry.labels}.")
    return manifest
