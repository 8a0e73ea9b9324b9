"""The bundle that ships with Earmark. MODEL_CARD.md describes it."""

from pathlib import Path

FOLDER = Path(__file__).parent / "bundle"
PROJECTIONS = FOLDER.with_name("projections")  # for search by example, by net
