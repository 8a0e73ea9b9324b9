"""Blocks of samples in, one row of features per step out. Trainer and service share this code."""

from typing import Literal

FeatureKind = Literal["log_mel", "summary"]

# Bundles name the version that they were trained on. A change to any feature's value needs a new
# version, and the old one must stay for the bundles that users hold.
FEATURES_VERSION = 1
