"""Causal fairness on tables."""
