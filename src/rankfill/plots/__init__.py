"""Pictures, drawn without a screen. Matplotlib is slow to load, so import these late."""
