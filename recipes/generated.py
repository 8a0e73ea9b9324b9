"""Write generated sounds of each label, and ones that are mistaken for a label, as a corpus."""

import argparse
from pathlib import Path

import numpy as np

from recipes.alarms import beeps, bells, horn, siren
from recipes.corpus_writer import CorpusWriter
from recipes.coughs import barks, cough, sniffs, throat_clearing
from recipes.crowds import applause, audience_laugh, cheering
from recipes.laughs import laugh, solo_laugh
from recipes.machines import engine, motor, rain, rattle
from recipes.singers import scream, singing

# Kind, label, generator and number of clips.
SOUNDS = (
    ("generated-laugh", "laughter", laugh, 600),
    ("generated-cough", "", cough, 300),
    ("generated-throat-clearing", "", throat_clearing, 200),
    ("generated-sniff", "", sniffs, 100),
    ("generated-horn", "", horn, 300),
    ("generated-siren", "", siren, 150),
    ("generated-beeps", "", beeps, 60),
    ("generated-engine", "", engine, 150),
    ("generated-motor", "", motor, 200),
    ("generated-rattle", "", rattle, 60),
    ("generated-rain", "", rain, 100),
    ("generated-bark", "", barks, 200),
    ("generated-flowing-laugh", "laughter", solo_laugh, 300),
    ("generated-audience-laugh", "laughter", audience_laugh, 500),
    ("generated-applause", "applause", applause, 500),
    ("generated-cheering", "", cheering, 150),
    ("generated-scream", "", scream, 150),
    ("generated-singing", "music", singing, 300),
    ("generated-bell", "", bells, 150),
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
