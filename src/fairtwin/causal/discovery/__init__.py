"""Learning a causal graph from a table."""
