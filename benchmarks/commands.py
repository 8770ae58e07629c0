"""Whole commands, as a user types them, and what writing the report adds to them."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import made_up
import tomli_w
from measuring import print_table, seconds

from oddfellows.simulation import simulated

SIZES = {150: 3, 1_000_000: 1}
"""Rows, and how often each command is repeated."""


def timed(*arguments: object, repeats: int) -> list[str]:
    """Return wall and processor seconds, the nodes' included."""
    command = [sys.executable, "-m", "oddfellows.cli", *map(str, arguments)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)
    processor = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / repeats
    return [f"{wall:.2f}", f"{processor:.2f}"]


def measure(folder: Path):
    yield "`--help`", "", *timed("--help", repeats=5)
    yield "`demo`", "", *timed("demo", repeats=1)
    job, out = folder / "job.toml", folder / "out"
    for rows, repeats in SIZES.items():
        table, columns = made_up.categories(rows)
        job.write_text(tomli_w.dumps({"id": "id", "epsilon": 1.0, "columns": columns}))
        files = made_up.deal(table, 3, folder)
        simulate = ["simulate", job, *(f"--party={name}={file}" for name, file in files.items())]
        with simulated(job, files) as done:
            site, job_id = done.folders["site0"], done.result.job
            commands = {
                "simulate": simulate,
                "simulate --out": [*simulate, "--out", out],
                "party results": ["party", "results", site],
                "party results --out": ["party", "results", site, "--out", out],
                "party score": ["party", "score", site, job_id, files["site0"]],
            }
            for name, arguments in commands.items():
                yield f"`{name}`", f"{rows:,}", *timed(*arguments, repeats=repeats)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Command", "Rows at three sites", "Seconds", "Processor seconds"]
        print_table(header, measure(Path(scratch)))
