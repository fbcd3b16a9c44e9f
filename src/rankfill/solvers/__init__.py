"""The one iteration loop, and a module for each method."""
