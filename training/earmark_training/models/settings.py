"""What `earmark train` can be told. Importing this needs none of the training libraries."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Covariance = Literal["full", "diag"]
Kernel = Literal["rbf", "linear", "poly"]
Reduction = Literal["vq", "subsample"]


@dataclass(frozen=True)
class GmmSettings:
    dimensions: int = 40
    components: int = 20
    covariance: Covariance = "full"
    vectors: int = 50_000  # at most, for each of the two mixtures


@dataclass(frozen=True)
class SvmSettings:
    dimensions: int = 40
    kernel: Kernel = "rbf"
    reduction: Reduction = "subsample"
    vectors: int = 4000  # of the class, and twice as many outside it


@dataclass(frozen=True)
class HybridSettings:
    dimensions: int = 64
    lam: float | str = "cv"
    vectors: int = 20_000  # at most, on each side


@dataclass(frozen=True)
class Settings:
    """Amounts left at None grow with the corpus."""

    models: tuple[str, ...]
    work_dir: Path
    seed: int = 0
    jobs: int = 1
    hours: float | None = None
    tcn_hours: float | None = None
    tcn_updates: int | None = None
    tcn_start: Path | None = None  # a bundle whose net is trained onward
    sounds: tuple[str, ...] = ()  # labels of the corpus that become the named sounds of `tcn`
    held_out_datasets: tuple[str, ...] = ()
    skl2onnx: bool = False
    gmm: GmmSettings = field(default_factory=GmmSettings)
    svm: SvmSettings = field(default_factory=SvmSettings)
    hybrid: HybridSettings = field(default_factory=HybridSettings)
