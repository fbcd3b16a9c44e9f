"""Starts, restarts, peeling, and what the automatic solver chooses."""
