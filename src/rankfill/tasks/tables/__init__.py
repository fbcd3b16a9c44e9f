"""The table model: several models of a row, blended as held-out rows advise."""
