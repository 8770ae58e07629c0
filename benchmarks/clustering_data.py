"""Tables for the clustering benchmark: those that the constants were tuned on, and fresh ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from measuring import SHARED
from sklearn import datasets


class Shapes(NamedTuple):
    name: str
    points: np.ndarray
    labels: np.ndarray
    radius: float
    min_samples: int


class Clouds(NamedTuple):
    name: str
    points: np.ndarray
    bounds: tuple[object, object]
    centres: int


def blobs(rows: int = 100_000) -> np.ndarray:
    return datasets.make_blobs(rows, 10, centers=64, center_box=(-100, 100), random_state=42)[0]


def tuned_shapes() -> Iterator[Shapes]:
    settings = {
        "circles": (0.2, 10),
        "moons": (0.2, 7),
        "blobs": (0.2, 7),
        "t4": (9, 11),
        "t5": (9, 20),
        "t7": (12, 20),
        "t8": (11, 11),
    }
    for name, (radius, min_samples) in settings.items():
        if (path := SHARED / "data" / "clustering" / f"{name}.csv").exists():
            table = pd.read_csv(path)
            yield Shapes(name, table[["x", "y"]].to_numpy(), table["label"], radius, min_samples)


def tuned_clouds() -> Iterator[Clouds]:
    yield Clouds("blobs", blobs(), (-100, 100), 64)
    if (path := SHARED / "data" / "clustering" / "letters.csv").exists():
        yield Clouds("letters", pd.read_csv(path).iloc[:, 1:-1].to_numpy(float), (0, 15), 26)


def fresh_shapes() -> Iterator[Shapes]:
    random = np.random.default_rng(7)
    arms, turns = random.integers(0, 3, 15_000), np.sqrt(random.uniform(4, 100, 15_000))
    spirals = turns * np.exp(1j * (turns + arms * 2 * np.pi / 3))
    points = np.c_[spirals.real, spirals.imag] + random.normal(0, 0.12, (15_000, 2))
    yield Shapes("3 spirals, 15,000 rows, in mm", points * 1000, arms, 300, 10)

    points, labels = datasets.make_moons(400, noise=0.05, random_state=1)
    yield Shapes("moons, 400 rows", points, labels, 0.2, 5)

    points, labels = datasets.make_blobs(5_000, centers=3, random_state=170)
    yield Shapes(
        "3 slanted stripes, 5,000 rows", points @ [[0.6, -0.6], [-0.4, 0.8]], labels, 0.2, 10
    )

    towns = np.stack(np.meshgrid(range(6), range(5)), -1).reshape(-1, 2) * 0.1 + [8, 47]
    points, labels = datasets.make_blobs(45_000, centers=towns, cluster_std=0.007, random_state=2)
    points = np.r_[points, random.uniform([7.9, 46.9], [8.6, 47.5], (5_000, 2))]
    labels = np.r_[labels, np.full(5_000, -1)]
    yield Shapes("30 towns and noise, 50,000 rows, in degrees", points, labels, 0.005, 20)

    rings, angles = random.integers(0, 2, 20_000), random.uniform(0, 2 * np.pi, 20_000)
    points = np.c_[np.cos(angles) + rings, np.sin(angles) * rings, np.sin(angles) * (1 - rings)]
    points += random.normal(0, 0.07, points.shape)
    yield Shapes(
        "2 linked rings in 3 columns, 20,000 rows, in units of 1e-9",
        points * 1e-9,
        rings,
        0.15e-9,
        10,
    )

    for width, radius in ((1, 0.1), (4, 1.2), (5, 1.5)):
        centres = 10 * np.arange(4)[:, None] * np.ones(width) / width**0.5
        points, labels = datasets.make_blobs(20_000, centers=centres, random_state=3)
        yield Shapes(f"4 blobs in {width} column(s), 20,000 rows", points, labels, radius, 10)


def fresh_clouds() -> Iterator[Clouds]:
    def made(rows: object, width: int, centres: int | None, spread: float) -> np.ndarray:
        return datasets.make_blobs(
            rows, width, centers=centres, cluster_std=spread, center_box=(-80, 80), random_state=5
        )[0]

    yield Clouds("5 blobs, 2,000 × 2", made(2_000, 2, 5, 4), (-100, 100), 5)
    yield Clouds(
        "20 blobs, 30,000 × 4, around 1e12",
        made(30_000, 4, 20, 3) * 1e6 + 1e12,
        (1e12 - 1e8, 1e12 + 1e8),
        20,
    )
    yield Clouds("10 blobs, 50,000 × 50", made(50_000, 50, 10, 5), (-100, 100), 10)
    sizes = [40_000 >> place for place in range(8)]
    yield Clouds("8 blobs of 312 to 40,000 rows × 6", made(sizes, 6, None, 2), (-100, 100), 8)
    yield Clouds(
        "20 blobs, 30,000 × 4, bounds 10x too wide", made(30_000, 4, 20, 3), (-1000, 1000), 20
    )
    yield Clouds("handwritten digits, 1,797 × 64", datasets.load_digits().data, (0, 16), 10)
