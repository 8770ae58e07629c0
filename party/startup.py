"""Start-up savings for processes that Oddfellows has to itself."""

import sys

import pyarrow as pa


def do_without_pandas() -> None:
    """Arrow looks for pandas once, at its first array, and importing it would hold up a job."""

    class NoPandas:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, finder := NoPandas())
    pa.array([0])
    sys.meta_path.remove(finder)
