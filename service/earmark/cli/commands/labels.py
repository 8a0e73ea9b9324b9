"""`earmark labels`."""

from earmark.cli import flags
from earmark.cli.output.tables import Style, StyleFlag, note, print_csv, print_json, print_table
from earmark.detection.bundle import load_bundle
from earmark.detection.catalogue import Label, list_labels


def labels(bundle: flags.BundleFolder = None, style: StyleFlag = Style.TABLE) -> None:
    """List the labels that --label takes: the usual ones, the named sounds and silence."""
    found = list_labels(load_bundle(bundle).manifest)
    if style is Style.JSON:
        print_json(found)
    elif style is Style.CSV:
        print_csv([list(Label.model_fields)])
        print_csv(
            [x.name, x.kind, " ".join(x.models), str(x.weak).lower(), x.description] for x in found
        )
    else:
        header = ["label", "given", "covers"]
        print_table([header, *map(_row, found)], left=header)
        if any(label.weak for label in found):
            note("A weak sound is found notably less well than by YAMNet. Check its segments.")


def _row(label: Label) -> list[str]:
    given = "by default" if label.kind == "usual" else "if named"
    return [label.name + " (weak)" * label.weak, given, label.description]
