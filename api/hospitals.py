"""The demo's three made-up hospitals."""

import csv
import json
import random
from collections.abc import Iterable
from pathlib import Path

# Each diagnosis has its treatment and its ward, and so many admissions at each hospital.
SITES = ("north", "south", "east")
CASES = {
    ("pneumonia", "antibiotics", "respiratory"): (310, 920, 780),
    ("heart failure", "diuretics", "cardiac"): (240, 710, 850),
    ("fracture", "cast", "trauma"): (190, 540, 600),
    ("diabetes", "insulin", "endocrine"): (120, 480, 390),
    ("malaria", "artesunate", "tropical"): (1, 420, 35),
    ("dengue", "fluids", "tropical"): (1, 260, 20),
    ("frostbite", "rewarming", "burns"): (1, 0, 310),
    ("silicosis", "oxygen", "occupational"): (1, 15, 240),
    ("mercury poisoning", "chelation", "toxicology"): (2, 0, 0),
    ("botulism", "antitoxin", "neurology"): (0, 1, 0),
    ("rabies", "immunoglobulin", "isolation"): (0, 0, 1),
}
COLUMNS = ("diagnosis", "treatment", "ward")

SETTINGS = """\
algorithm = "avf"
dataset = "admissions"
id = "patient_id"
top = 4
epsilon = 1.0

[columns]
"""


def admissions(site: str) -> dict[str, tuple[str, str, str]]:
    """A hospital's rows, by id. They are the same every time."""
    cases = [case for case, counts in CASES.items() for _ in range(counts[SITES.index(site)])]
    random.Random(site).shuffle(cases)
    return {f"{site[0]}{number:04}": case for number, case in enumerate(cases, start=1)}


def write_files(folder: Path, sites: Iterable[str]) -> None:
    """Write job.toml, and NAME.csv for each site. No file is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "job.toml").open("x") as job:
        job.write(SETTINGS)
        for column, values in zip(COLUMNS, zip(*CASES, strict=True), strict=True):
            job.write(f"{column} = {{ values = {json.dumps(list(dict.fromkeys(values)))} }}\n")
    for site in sites:
        with (folder / f"{site}.csv").open("x", newline="") as table:
            writer = csv.writer(table, lineterminator="\n")
            writer.writerow(["patient_id", *COLUMNS])
            writer.writerows([patient, *case] for patient, case in admissions(site).items())
