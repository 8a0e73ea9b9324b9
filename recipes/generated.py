"""Write generated laughs, and the sounds that are mistaken for them, as a corpus."""

import argparse
from pathlib import Path

import numpy as np

from recipes.corpus_writer import CorpusWriter
from recipes.coughs import cough, sniffs, throat_clearing
from recipes.laughs import laugh

# Kind, label, generator and number of clips.
SOUNDS = (
    ("generated-laugh", "laughter", laugh, 600),
    ("generated-cough", "", cough, 300),
    ("generated-throat-clearing", "", throat_clearing, 200),
    ("generated-sniff", "", sniffs, 100),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the corpus to write")
    corpus, rng = CorpusWriter(parser.parse_args().corpus), np.random.default_rng(0)
    for kind, label, generate, count in SOUNDS:
        for name in (f"{kind}-{index}" for index in range(count)):
            corpus.add(
                generate(rng), label=label, kind=kind, group=name, dataset="generated", source=name
            )
    corpus.finish()


if __name__ == "__main__":
    main()
