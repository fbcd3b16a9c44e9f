"""The experiments behind the paper's figures. Each returns its numbers as rows."""
