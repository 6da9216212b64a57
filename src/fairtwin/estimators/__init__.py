"""The scikit-learn estimators: they check input, and coordinate the causal model and a method."""
