"""Causal models: mechanisms, and the abduction, action and prediction that turn a row into its twins."""
