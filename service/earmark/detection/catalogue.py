"""What a bundle can be asked for, as `earmark labels`, HTTP and Python list it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from earmark.detection.bundle import Manifest
from earmark.detection.plan import labels_of


class Label(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: str
    kind: Literal["usual", "sound", "level"]
    """A result has the `usual` ones unless others are asked for. `sound` is a named sound, and
    `level` is silence."""
    models: list[str]
    """Those that give it."""
    weak: bool = False
    """Whether it is notably less accurate than YAMNet's class for the sound."""
    description: str = ""


def list_labels(manifest: Manifest) -> list[Label]:
    return [_described(name, manifest) for name in labels_of(manifest)]


def _described(name: str, manifest: Manifest) -> Label:
    able = [entry for entry in manifest.models if name in entry.all_rules]
    models = [entry.name for entry in able or manifest.models]
    if name in manifest.labels:
        return Label(name=name, kind="usual", models=models)
    if not (sounds := able[0].sounds if able else None):
        return Label(name=name, kind="level", models=models, description="sound under a level")
    weak, description = name in sounds.weak, sounds.descriptions.get(name, "")
    return Label(name=name, kind="sound", models=models, weak=weak, description=description)
