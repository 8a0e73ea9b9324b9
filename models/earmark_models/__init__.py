"""The bundles that ship with Earmark. MODEL_CARD.md describes them."""

from pathlib import Path

FOLDER = Path(__file__).parent / "bundle"
OPEN = FOLDER.with_name("open")  # trained on openly licensed audio alone
PROJECTIONS = FOLDER.with_name("projections")  # for search by example, by net
