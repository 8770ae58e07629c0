"""A vector column puts text beside ordinary columns, in one record.

Three made-up insurers each hold 1,000 claims, with an embedding of each claim's description. Three
claims describe one kind of damage and are filed as another. Each of their values is common, and
only the whole record is odd. Run it with `python examples/mixed_records.py`.
"""

import numpy as np
import pyarrow as pa

import oddfellows

KINDS = ["flood", "fire", "theft"]
USUAL_AMOUNTS = np.array([8_000, 30_000, 1_500])
DIMENSIONS = 64

JOB = {
    "algorithm": "knn",
    "id": "claim",
    "top": 3,
    "neighbours": 5,
    "columns": {
        "kind": {"values": KINDS},
        "amount": {"range": [100, 1_000_000], "scale": "log"},
        "description": {"vector": DIMENSIONS, "range": [-1, 1], "weight": 2},
    },
}


def claims(insurer: str, topics: np.ndarray, draw: np.random.Generator) -> pa.Table:
    """Real descriptions would go through one embedding model, the same at every site."""
    kinds = draw.integers(len(KINDS), size=1_000)
    kinds[0] = ["north", "south", "east"].index(insurer)
    described = np.r_[(kinds[0] + 1) % len(KINDS), kinds[1:]]
    vectors = topics[described] + draw.normal(0, 0.3, (len(kinds), DIMENSIONS))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return pa.table(
        {
            "claim": [f"{insurer}-misfiled", *(f"{insurer}-{n}" for n in range(1, len(kinds)))],
            "kind": np.take(KINDS, kinds),
            "amount": USUAL_AMOUNTS[kinds] * draw.lognormal(0, 0.5, len(kinds)),
            "description": vectors.tolist(),
        }
    )


def main() -> None:
    draw = np.random.default_rng(0)
    topics = draw.normal(size=(len(KINDS), DIMENSIONS))
    tables = {name: claims(name, topics, draw) for name in ("north", "south", "east")}
    result = oddfellows.simulate(JOB, tables, collusion=1)
    print("The most unusual claims:", ", ".join(row["id"] for row in result.outliers))


if __name__ == "__main__":
    main()
