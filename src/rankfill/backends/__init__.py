"""Where a sweep runs. Operations only, no loop."""
