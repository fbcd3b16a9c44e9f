"""What users call. Labels and input forms end here."""
