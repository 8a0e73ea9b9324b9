"""Have YAMNet score its 521 classes of sound in every clip of some corpora.

Each clip gives HEARD/NAME.npy, with one row of scores every 0.48 s, and HEARD/NAME.wav, so that
no later step decodes it again. A rerun skips the clips that are done. Needs `ai-edge-litert`.
"""

import argparse
import csv
import warnings
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark_training.corpus.wav import wav_bytes
from earmark_training.jobs.progress import counted

WINDOW_SAMPLES, HOP_SAMPLES = 15_600, 7680


def class_names(model: Path) -> list[str]:
    with zipfile.ZipFile(model) as metadata:
        return metadata.read("yamnet_label_list.txt").decode().splitlines()


@cache
def _opened(model: Path, layer: str) -> tuple[Any, dict[str, Any]]:
    """The interpreter, and one of its layers. The output rounds most classes' scores to zero."""
    from ai_edge_litert.interpreter import Interpreter

    with warnings.catch_warnings(action="ignore"):  # of the memory that kept tensors take
        net = Interpreter(str(model), num_threads=1, experimental_preserve_all_tensors=True)
    net.allocate_tensors()
    return net, next(t for t in net.get_tensor_details() if t["name"].endswith(layer))


def at_full_level(samples: Floats) -> Floats:
    """YAMNet calls quiet sounds silence."""
    return samples * np.float32(0.7 / np.abs(samples).max(initial=1e-9))


@dataclass(frozen=True)
class Yamnet:
    model: Path
    hop_samples: int = HOP_SAMPLES

    def __call__(self, samples: Floats) -> Floats:
        """Log-odds, as (windows, classes). Window `i` is centred on sample `i * hop_samples`."""
        return self._layer(samples, "fc/BiasAdd")

    def embedding(self, samples: Floats) -> Floats:
        """The layer before the last, as (windows, 1024)."""
        return self._layer(samples, "layer28/reduce_mean")

    def _layer(self, samples: Floats, name: str) -> Floats:
        net, layer = _opened(self.model, name)
        source, (scale, zero) = net.get_input_details()[0]["index"], layer["quantization"]
        padded, rows = np.pad(at_full_level(samples), WINDOW_SAMPLES // 2), []
        for window in sliding_window_view(padded, WINDOW_SAMPLES)[:: self.hop_samples]:
            net.set_tensor(source, window)
            net.invoke()
            rows.append(net.get_tensor(layer["index"]).ravel())
        return np.asarray((np.array(rows, np.float32) - zero) * scale, np.float32)


def training_files(corpus: Path) -> list[Path]:
    with (corpus / "clips.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return [corpus / row["path"] for row in rows if row.get("split", "train") == "train"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="yamnet.tflite")
    parser.add_argument("heard", type=Path, help="the folder to write")
    parser.add_argument("corpora", type=Path, nargs="+")
    args = parser.parse_args()
    args.heard.mkdir(parents=True, exist_ok=True)
    (args.heard / "classes.txt").write_text("\n".join(class_names(args.model)), encoding="utf-8")
    yamnet = Yamnet(args.model)
    files = [path for corpus in args.corpora for path in training_files(corpus)]
    files = [path for path in files if not (args.heard / f"{path.stem}.npy").exists()]
    for path in counted(files, total=len(files), task="YAMNet"):
        samples = at_full_level(read_samples(path))
        (args.heard / f"{path.stem}.wav").write_bytes(wav_bytes(samples))
        partial = args.heard / f"{path.stem}.partial.npy"
        np.save(partial, expit(yamnet(samples)).astype(np.float16))
        partial.replace(args.heard / f"{path.stem}.npy")


if __name__ == "__main__":
    main()
