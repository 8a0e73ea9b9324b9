"""`earmark train`, `tune` and `evaluate`. The libraries they need load only when they run."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.detection.bundle import Bundle, bundle_folder, load_bundle
from earmark.errors import InvalidOptionError
from earmark.options import Options
from earmark.processes.pool import usable_cores
from earmark_training import flags
from earmark_training.models.settings import (
    Covariance,
    GmmSettings,
    HybridSettings,
    Kernel,
    Reduction,
    Settings,
    SvmSettings,
)

_CLASSIC = ("gmm", "svm", "hybrid")
_TUNING = "Tuning"
_BUNDLE = "FOLDER|open"
_LARGEST_SEED = 2**32 - 1  # that scikit-learn takes


def _require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise InvalidOptionError(
            f"This needs {module}, which a serving install leaves out. "
            f"In Earmark's folder, run: pip install '.[{extra}]'"
        )


def train(
    corpora: flags.Corpora,
    output: flags.Output,
    model: Annotated[
        list[str] | None,
        typer.Option(help="gmm, svm, hybrid or tcn. Repeatable. Default: all but tcn."),
    ] = None,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add new classes to a bundle, from few clips.")
    ] = False,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Refit a bundle's labels on your own recordings.")
    ] = False,
    bundle: Annotated[
        str | None, typer.Option(metavar=_BUNDLE, help="The bundle to extend or adapt.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="Adapt only these, even where the corpus has none. Repeatable."),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option("--unlabelled", "--unlabeled", help="Audio without labels, for --extend."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=_LARGEST_SEED, help="The same seed gives the same scenes.")
    ] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Default: one per core.")] = None,
    work_dir: Annotated[
        Path | None,
        typer.Option(help="Keeps scenes and checkpoints for a rerun. Default for tcn: OUTPUT.work"),
    ] = None,
    hours: Annotated[
        float | None,
        typer.Option(
            min=0.05,
            help="Hours of scenes for gmm, svm, hybrid or --extend.",
            rich_help_panel=_TUNING,
        ),
    ] = None,
    tcn_hours: Annotated[float | None, typer.Option(min=0.05, rich_help_panel=_TUNING)] = None,
    tcn_updates: Annotated[int | None, typer.Option(min=1, rich_help_panel=_TUNING)] = None,
    tcn_start: Annotated[
        str | None,
        typer.Option(
            metavar=_BUNDLE,
            help="Train tcn onward from this bundle's net. The labels must be the same.",
            rich_help_panel=_TUNING,
        ),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(help="Validate on this whole dataset. Repeatable.", rich_help_panel=_TUNING),
    ] = None,
    components: Annotated[
        int, typer.Option(min=1, rich_help_panel=_TUNING)
    ] = GmmSettings.components,
    covariance: Annotated[
        Covariance, typer.Option(rich_help_panel=_TUNING)
    ] = GmmSettings.covariance,
    kernel: Annotated[Kernel, typer.Option(rich_help_panel=_TUNING)] = SvmSettings.kernel,
    reduction: Annotated[Reduction, typer.Option(rich_help_panel=_TUNING)] = SvmSettings.reduction,
    svm_vectors: Annotated[
        int, typer.Option(min=10, rich_help_panel=_TUNING)
    ] = SvmSettings.vectors,
    skl2onnx: Annotated[
        bool,
        typer.Option(
            "--skl2onnx", help="Save skl2onnx's own, slower graphs.", rich_help_panel=_TUNING
        ),
    ] = False,
    lam: Annotated[
        str,
        typer.Option(
            "--lambda",
            help="The hybrid's weight: a number, inf, cv or closed-form.",
            rich_help_panel=_TUNING,
        ),
    ] = "cv",
) -> None:
    """Train detectors on labelled audio, and save them as a bundle."""
    models = _chosen_models(model or _CLASSIC)
    if extend and adapt:
        raise InvalidOptionError(
            "Run --adapt first, and then --extend with its result as --bundle."
        )
    if (extend or adapt) and model:
        raise InvalidOptionError(
            f"--{'extend' if extend else 'adapt'} builds on the bundle's tcn. Leave out --model."
        )
    for flag, given, owner, chosen in (
        ("--bundle", bundle, "--extend or --adapt", extend or adapt),
        ("--unlabelled", unlabelled, "--extend", extend),
        ("--tcn-start", tcn_start, "--model tcn", "tcn" in models),
        ("--label", label, "--adapt", adapt),
    ):
        if given and not chosen:
            raise InvalidOptionError(f"{flag} belongs to {owner}. Add that, or drop {flag}.")
    _require("sklearn", "training")
    if adapt:
        _adapt(corpora, output, bundle, label or ())
        return
    if "tcn" in models:
        _require("torch", "neural")
        work_dir = work_dir or output.resolve().with_name(f"{output.resolve().name}.work")
    from earmark_training.corpus import read_corpora

    base = _base(bundle) if extend else None
    clips = read_corpora(corpora, known=_known(base)) if base else read_corpora(corpora)
    with nullcontext(work_dir) if work_dir else tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            models=models,
            work_dir=Path(folder),
            seed=seed,
            jobs=jobs or usable_cores(),
            hours=hours,
            tcn_hours=tcn_hours,
            tcn_updates=tcn_updates,
            tcn_start=bundle_folder(tcn_start) if tcn_start else None,
            held_out_datasets=tuple(hold_out or ()),
            skl2onnx=skl2onnx,
            gmm=GmmSettings(components=components, covariance=covariance),
            svm=SvmSettings(kernel=kernel, reduction=reduction, vectors=svm_vectors),
            hybrid=HybridSettings(lam=_weight(lam)),
        )
        if base:
            from earmark_training.models.extend import extend as extend_bundle

            trained = extend_bundle(clips, base, output, settings, unlabelled=unlabelled or ())
        else:
            from earmark_training.models.train import train as train_bundle

            trained = train_bundle(clips, output, settings)
    for entry in (model.entry for model in trained):
        found = ", ".join(f"{label} {scores['f1']:.1f}" for label, scores in entry.scores.items())
        print(f"{entry.name}: held-out F1 {found}")
    _say_saved(output)


def _base(bundle: str | None) -> Bundle:
    """EARMARK_BUNDLE counts only as `open`: whoever chose that must get no other weights."""
    return load_bundle(bundle or ("open" if os.environ.get("EARMARK_BUNDLE") == "open" else None))


def _known(bundle: Bundle) -> list[str]:
    """A corpus may write these in any letter case."""
    return [*bundle.manifest.labels, *bundle.manifest.sounds]


def _adapt(corpora: list[Path], output: Path, bundle: str | None, labels: Sequence[str]) -> None:
    from earmark_training.corpus import read_corpora
    from earmark_training.evaluation.comparison import print_changes
    from earmark_training.models.adapt import adapt

    base = _base(bundle)
    clips = read_corpora(corpora, known=_known(base))
    print_changes(*adapt(clips, base, output, labels=labels))
    _say_saved(output)


def _say_saved(output: Path) -> None:
    print(f"Saved {output}. Use it with --bundle or EARMARK_BUNDLE.")


def _chosen_models(names: Sequence[str]) -> tuple[str, ...]:
    from earmark.detection.plan import find_name

    return tuple(find_name("model", name, (*_CLASSIC, "tcn")) for name in names)


def _weight(text: str) -> float | str:
    if text in ("cv", "closed-form"):
        return text
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise InvalidOptionError(
        f"--lambda is {text!r}. Give a number from 0 up, inf, cv or closed-form."
    )


def tune(
    corpora: flags.Corpora,
    output: flags.Output,
    bundle: Annotated[
        str | None, typer.Option(metavar=_BUNDLE, help="The bundle to start from.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Tune only these. Repeatable.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Tune only these. Repeatable.")] = None,
    split: flags.Split = "train",
) -> None:
    """Choose each label's threshold, smoothing, gap and shortest segment on labelled audio."""
    _require("sklearn", "training")
    from earmark_training.corpus import read_corpora
    from earmark_training.evaluation.comparison import print_changes
    from earmark_training.models.tune import tune as tune_bundle

    base, options = _base(bundle), Options.checked(model=model, label=label)
    clips = read_corpora(corpora, split=split, known=_known(base))
    print_changes(*tune_bundle(clips, base, output, options))
    _say_saved(output)


def evaluate(
    corpora: flags.Corpora,
    bundle: Annotated[
        str | None,
        typer.Option(envvar="EARMARK_BUNDLE", metavar=_BUNDLE, help="The bundle to score."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Score only these. Repeatable.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="Score only these, even where the corpus has none. Repeatable."),
    ] = None,
    threshold: flags.Threshold = None,
    sustain: flags.Sustain = None,
    min_duration: flags.MinDuration = None,
    min_gap: flags.MinGap = None,
    pad: flags.Pad = None,
    max_segment: flags.MaxSegment = None,
    split: flags.Split = "dev",
    report: Annotated[Path, typer.Option(help="The HTML report to write.")] = Path(
        "earmark-report.html"
    ),
    format: Annotated[Literal["table", "json"], typer.Option()] = "table",
) -> None:
    """Score a bundle on labelled audio, and write a report with curves and the worst errors."""
    _require("sklearn", "training")
    from earmark_training.corpus import read_corpora
    from earmark_training.evaluation.report import print_scores, write_report
    from earmark_training.evaluation.run import evaluate_bundle

    if not report.parent.is_dir() or report.is_dir():
        raise InvalidOptionError(f"Cannot write {report}. Name a file in a folder that exists.")
    options = Options.checked(
        model=model,
        label=label,
        threshold=threshold,
        sustain=sustain,
        min_duration=min_duration,
        min_gap=min_gap,
        pad=pad,
        max_segment=max_segment,
    )
    loaded = load_bundle(bundle)
    clips = read_corpora(corpora, split=split, known=_known(loaded))
    evaluation = evaluate_bundle(loaded, clips, options)
    print_scores(evaluation, as_json=format == "json")
    write_report(evaluation, report)
