"""A cluster column finds rows that are ordinary in each column, and odd in two together.

Three made-up hospitals give a drug by body weight. Six of their 9,000 records pair a common weight
with a common dose that belongs to another weight. Run it with `python examples/cluster_column.py`.
"""

import numpy as np
import pyarrow as pa

import oddfellows

WARDS = ["cardiac", "renal", "trauma"]
USUAL = np.array([[20, 100], [55, 250], [90, 400]])  # Kilograms and milligrams.
MIX_UPS = {
    "north": [[20, 400], [55, 100]],
    "south": [[90, 100], [20, 250]],
    "east": [[55, 400], [90, 250]],
}

JOB = {"algorithm": "avf", "id": "id", "top": 6, "epsilon": 1.0}
PLAIN = {"weight": {"range": [0, 120]}, "dose": {"range": [0, 500]}}
CLUSTERED = {
    "dosing": {
        "cluster": "dbscan",
        "of": {"weight": [0, 120], "dose": [0, 500]},
        "radius": 12,
        "min_samples": 20,
        "scope": "joint",
        "epsilon": 0.5,
    }
}


def hospital(name: str, rows: int = 3000) -> pa.Table:
    random = np.random.default_rng(list(name.encode()))
    points = USUAL[random.integers(3, size=rows)] + random.uniform([-12, -35], [12, 35], (rows, 2))
    ids = [f"{name}-{row}" for row in range(rows)]
    for row, point in enumerate(MIX_UPS[name]):
        points[row], ids[row] = point, f"{name}-mix-up-{row}"
    weight, dose = points.T.round(1)
    return pa.table({"id": ids, "ward": random.choice(WARDS, rows), "weight": weight, "dose": dose})


def main() -> None:
    tables = {name: hospital(name) for name in MIX_UPS}
    for title, columns in [("plain columns", PLAIN), ("a cluster column", CLUSTERED)]:
        job = {**JOB, "columns": {"ward": {"values": WARDS}, **columns}}
        ids = [outlier["id"] for outlier in oddfellows.simulate(job, tables).outliers]
        print(f"AVF on {title} finds {sum('mix-up' in id for id in ids)} of the 6 mix-ups:")
        print(" ", ", ".join(ids))


if __name__ == "__main__":
    main()
