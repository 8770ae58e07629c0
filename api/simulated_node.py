"""One node of a simulation, which lives as long as its standard input is open."""

import gc
import importlib
import os
import sys
import threading
from pathlib import Path


def main(folder: str, protocol: str) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # Imports are most of this process's life, and leave no garbage.
    from oddfellows.party.server import serve

    importlib.import_module(protocol)
    gc.freeze()
    gc.enable()
    serve(Path(folder), lambda address: print(address, flush=True), simulated=True)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
