"""Smooth regression that finds its own terms: the learner behind the mechanisms and the default predictor."""
