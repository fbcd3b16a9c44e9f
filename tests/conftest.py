import logging

import pytest


@pytest.fixture(autouse=True)
def _no_word_on_compiling(monkeypatch):
    """What a command prints in a test must not depend on what Numba's cache holds."""
    monkeypatch.setattr(logging.getLogger("rankfill.kernels.jit"), "disabled", True)
