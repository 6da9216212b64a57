"""Results as sentences, charts and pages. Nothing here computes a statistic."""
