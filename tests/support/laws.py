"""Checks of samples against their distributions."""

import numpy as np
from scipy import stats


def assert_law(samples, values, weights):
    """A chi-square test over the rising `values`, which fails by chance once in 10**8."""
    assert samples.dtype.kind == "i"
    places = np.searchsorted(values, samples)
    assert (np.asarray(values)[places] == samples).all()
    expected = np.asarray(weights) / np.sum(weights) * len(samples)
    # Neighbouring values share a class, so that each class expects enough samples.
    least = max(200, len(samples) / 500)
    classes = ((np.cumsum(expected) - expected / 2) // least).clip(max=len(samples) // least - 1)
    classes = np.unique(classes, return_inverse=True)[1]
    expected = np.bincount(classes, expected)
    found = np.bincount(classes[places], minlength=len(expected))
    assert len(expected) > 1
    assert stats.chisquare(found, expected).pvalue > 1e-8
