"""Measurements of speed and recovery. Run one as ``python -m benchmarks.NAME``."""
