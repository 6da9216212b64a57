"""The Adult results of "Path-Specific Causal Fair Prediction via Auxiliary Graph Structure Learning"."""
