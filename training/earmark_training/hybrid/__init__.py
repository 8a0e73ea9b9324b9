"""Bouchard's hybrid of generative and discriminative estimation, for scikit-learn."""

from earmark_training.hybrid.estimator import HybridClassifier

__all__ = ["HybridClassifier"]
