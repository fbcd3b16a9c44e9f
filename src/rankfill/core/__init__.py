"""Observations, factors, the fixed-rank manifold, the report and errors."""
