"""Locate points from some of the distances between them."""
