"""Whether a matrix can be completed, and what to measure if not."""
