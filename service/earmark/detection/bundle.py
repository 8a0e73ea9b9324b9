"""A bundle is a folder: `manifest.json` and ONNX files. Nothing in it is code."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

import earmark_models
from earmark import clock
from earmark.detection.segments import Rule
from earmark.errors import BundleError
from earmark.features import FEATURES_VERSIONS, FeatureKind
from earmark.options import describe_errors

# Format 2 gave rules `sustain`, which a reader of format 1 would silently leave out.
FORMAT_VERSION = 2
_READABLE_FORMATS = (1, FORMAT_VERSION)
MANIFEST = "manifest.json"
SHIPPED = {"default": earmark_models.FOLDER, "open": earmark_models.OPEN}


class FeatureSettings(BaseModel):
    """The clock that all of a bundle's models share."""

    version: int = 1
    sample_rate: int = clock.SAMPLE_RATE
    frame_samples: int = clock.FRAME_SAMPLES
    step_frames: int = clock.STEP_FRAMES


class NamedSounds(BaseModel):
    """A second graph, from the net's embedding to the scores of sounds that are asked for by name.

    It looks no step ahead, and runs only when one of its labels is wanted.
    """

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    file: str = Field(pattern=r"^[\w.-]+$")
    steps_back: int = Field(ge=0)
    labels: list[str] = Field(min_length=1)
    """The columns of the graph's output `scores`."""
    rules: dict[str, Rule]
    weak: list[str] = []
    """Those that are notably less accurate than YAMNet."""
    descriptions: dict[str, str] = {}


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
    sounds: NamedSounds | None = None

    @property
    def files(self) -> list[str]:
        sounds = self.sounds.file if self.sounds else None
        return [name for name in (self.file, self.background, self.live, sounds) if name]

    @property
    def sound_rules(self) -> dict[str, Rule]:
        """Of its named sounds. A label of its own takes the place of the sound of that name."""
        if not self.sounds:
            return {}
        own = {label.casefold() for label in self.labels}
        return {x: self.sounds.rules[x] for x in self.sounds.labels if x.casefold() not in own}

    @property
    def all_rules(self) -> dict[str, Rule]:
        return {label: self.rules[label] for label in self.labels} | self.sound_rules

    def with_rule(self, label: str, rule: Rule) -> "ModelEntry":
        if label in self.rules or not self.sounds:
            return self.model_copy(update={"rules": self.rules | {label: rule}})
        sounds = self.sounds.model_copy(update={"rules": self.sounds.rules | {label: rule}})
        return self.model_copy(update={"sounds": sounds})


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

    @property
    def sounds(self) -> list[str]:
        """The labels that its models give only if they are named."""
        named = (label for entry in self.models for label in entry.sound_rules)
        return [label for label in dict.fromkeys(named) if label not in self.labels]


@dataclass(frozen=True)
class Bundle:
    """Held whole in memory, so that training into its folder cannot break a running server."""

    folder: Path
    manifest: Manifest
    graphs: Mapping[str, bytes] = field(repr=False)  # by model
    live_graphs: Mapping[str, bytes] = field(repr=False)
    id: str
    background: bytes = field(repr=False)  # the net's
    sound_graphs: Mapping[str, bytes] = field(repr=False)


def bundle_folder(bundle: str | os.PathLike[str] | None) -> Path:
    """Text may be the name of a shipped bundle. A path, or `./open`, is always a folder."""
    if not bundle:
        return earmark_models.FOLDER
    folder = Path(bundle)
    if not (isinstance(bundle, str) and bundle in SHIPPED):
        return folder
    if not os.path.exists(folder / MANIFEST) or folder.resolve() == SHIPPED[bundle].resolve():
        return SHIPPED[bundle]
    logging.getLogger(__name__).warning(
        "The bundle %r is your folder %s, and not Earmark's own of that name. For Earmark's, "
        "rename yours or work elsewhere. Write ./%s to mean yours.",
        bundle,
        folder.resolve(),
        bundle,
    )
    return folder


@cache
def shipped_sounds() -> list[str]:
    """Those that indexing could add to a recording. An install may have only one of the bundles."""
    paths = [path for folder in SHIPPED.values() if (path := folder / MANIFEST).exists()]
    named = (label for path in paths for label in _checked(_read_manifest(path), path).sounds)
    return list(dict.fromkeys(named))


def load_bundle(bundle: str | os.PathLike[str] | None = None) -> Bundle:
    """Read and check the bundle of that folder or name. Without one, the default bundle."""
    folder = bundle_folder(bundle)
    if folder in SHIPPED.values() and not folder.exists():
        raise BundleError(
            f"This install lacks the bundle {folder}. Install Earmark again, or name another "
            f"with --bundle or EARMARK_BUNDLE: {', '.join(SHIPPED)} or a folder."
        )
    document = _read_manifest(folder / MANIFEST)
    manifest = _checked(document, folder / MANIFEST)
    try:
        graphs = {entry.name: (folder / entry.file).read_bytes() for entry in manifest.models}
        live = {e.name: (folder / e.live).read_bytes() for e in manifest.models if e.live}
        sounds = {
            e.name: (folder / e.sounds.file).read_bytes() for e in manifest.models if e.sounds
        }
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
    for graph in (*graphs.values(), *sounds.values()):
        content.update(graph)
    return Bundle(
        folder, manifest, graphs, live, content.hexdigest()[:16], b"".join(backgrounds[:1]), sounds
    )


def _read_manifest(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BundleError(
            f"Cannot read {path} ({error}). Name a folder that `earmark train` wrote."
        ) from error


def _checked(document: object, path: Path) -> Manifest:
    if isinstance(document, dict) and document.get("format") not in _READABLE_FORMATS:
        raise BundleError(
            f"{path} has format {document.get('format')}, and this Earmark reads formats "
            f"up to {FORMAT_VERSION}. Upgrade Earmark."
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
        for own in (entry, entry.sounds):
            if own and set(own.rules) != set(own.labels):
                raise BundleError(f"{path}: give {entry.name} one rule for each of {own.labels}.")
    return manifest
