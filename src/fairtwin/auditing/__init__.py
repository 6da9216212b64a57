"""Measure any model against twins, and return data."""
