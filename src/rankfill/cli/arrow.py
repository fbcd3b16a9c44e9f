"""Load Arrow without pandas, which no command needs and which is slow to import."""

import sys


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def load_arrow() -> None:
    """Arrow looks for pandas once, at its first array, and has no setting against it."""
    if "pandas" in sys.modules or "pyarrow" in sys.modules:
        return
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
