"""Private clustering, with scikit-learn's conventions."""

import numbers
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from oddfellows.algorithms.clustering import models
from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import DELTA, Dpm
from oddfellows.algorithms.clustering.space import Space, points_of
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

Bounds = tuple[ArrayLike, ArrayLike] | Mapping[str, tuple[float, float]]

_BOUNDS_HINT = (
    "pass bounds=(low, high), each a number or one number a column, or {name: (low, high)} for "
    "a data frame; take them from what is publicly known, never from the data"
)


class SettingError(InputError, ValueError):
    """A bad parameter, which callers of scikit-learn catch as a `ValueError`."""


class _PrivateClustering(ClusterMixin, BaseEstimator, ABC):  # type: ignore[misc]
    bounds: Bounds | None

    @abstractmethod
    def _method(self, space: Space) -> Dbscan | Dpm: ...

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit a private model. Each call spends epsilon anew.

        Points outside the bounds are moved onto them, and rows with a missing value are left out.
        """
        table = self._table(X, reset=True)
        try:
            method = self._method(self._space())
        except InputError as error:
            raise SettingError(error.message, hint=error.hint) from None
        glimpse = table[:: len(table) // 1000 + 1]
        if 2 * method.space.outside(glimpse).any(axis=1).sum() > len(glimpse):
            warnings.warn(f"most rows lie outside the bounds; {_BOUNDS_HINT}", stacklevel=2)
        self.model_ = method.fit(points_of(table))
        self.n_clusters_ = self.model_.cluster_count
        self.labels_ = self.model_.predict(table)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return each row's cluster, or -1 for noise and for a row with a missing value.

        A label is as sensitive as its row.
        """
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False))

    def to_json(self) -> str:
        """Return the private model, as `oddfellows cluster --model` reads it."""
        check_is_fitted(self)
        return models.to_json(self.model_)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the rows' labels out of a saved or copied estimator, so that it may be shared."""
        return {key: value for key, value in super().__getstate__().items() if key != "labels_"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: ArrayLike, *, reset: bool) -> Array:
        table: Array = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0
        )
        return table

    def _space(self) -> Space:
        unnamed = (f"x{column}" for column in range(self.n_features_in_))
        names = tuple(getattr(self, "feature_names_in_", unnamed))
        if self.bounds is None:
            raise InputError("bounds are required", hint=_BOUNDS_HINT)
        try:
            if isinstance(self.bounds, Mapping):
                low, high = zip(*(self.bounds[name] for name in names), strict=True)
            else:
                low, high = (np.broadcast_to(end, len(names)).tolist() for end in self.bounds)
            bounds = tuple(zip(map(float, low), map(float, high), strict=True))
        except KeyError as error:
            raise InputError(f"column {error} has no bounds", hint=_BOUNDS_HINT) from None
        except TypeError, ValueError:
            raise InputError(
                f"the bounds do not fit a table of {len(names)} columns", hint=_BOUNDS_HINT
            ) from None
        return Space(names, bounds)


class DPM(_PrivateClustering):
    """Find cluster centres, (epsilon, delta)-differentially private for adding or removing a row.

    It needs no number of clusters, and finds up to 128.

    Parameters
    ----------
    epsilon, delta : what one fit costs. `math.inf` adds no noise, and is not private.
    bounds : `(low, high)`, each a number or one number a column, or `{name: (low, high)}`.
        They are public, and distances are measured with each column scaled to them.

    Attributes
    ----------
    cluster_centers_, cluster_sizes_, n_clusters_ : the private model, which may be shared.
    labels_ : the cluster of each row that was fitted. These are not private.
    """

    def __init__(
        self, *, epsilon: float = 1.0, delta: float = DELTA, bounds: Bounds | None = None
    ) -> None:
        self.epsilon, self.delta, self.bounds = epsilon, delta, bounds

    @property
    def cluster_centers_(self) -> Array:
        return cast(Centres, self.model_).positions

    @property
    def cluster_sizes_(self) -> Array:
        """Each cluster's noisy count of rows."""
        return cast(Centres, self.model_).counts

    def _method(self, space: Space) -> Dpm:
        return Dpm(space, _number("epsilon", self.epsilon), _number("delta", self.delta))


class DPDBSCAN(_PrivateClustering):
    """Find dense regions of any shape, epsilon-differentially private for adding or removing a row.

    It takes up to 5 columns, which share the radius's unit.

    Parameters
    ----------
    epsilon : what one fit costs. `math.inf` adds no noise, and is not private.
    radius, min_samples : a region is dense where a ball of this radius holds this many rows.
    bounds : `(low, high)`, each a number or one number a column, or `{name: (low, high)}`.
        They are public. Past 2**22 cells, wider bounds take denser clusters or a larger epsilon.

    Attributes
    ----------
    n_clusters_ : the number of clusters in the private model, which may be shared.
    labels_ : the cluster of each row that was fitted, or -1 for noise. These are not private.
    """

    def __init__(
        self,
        *,
        epsilon: float = 1.0,
        radius: float | None = None,
        min_samples: int = 5,
        bounds: Bounds | None = None,
    ) -> None:
        self.epsilon, self.radius, self.min_samples = epsilon, radius, min_samples
        self.bounds = bounds

    def _method(self, space: Space) -> Dbscan:
        if not _number("min_samples", self.min_samples).is_integer():
            raise InputError(f"min_samples must be a whole number, found {self.min_samples}")
        epsilon, radius = _number("epsilon", self.epsilon), _number("radius", self.radius)
        return Dbscan.plan(space, epsilon, radius, int(self.min_samples))


def _number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, found {value!r}")
    return float(value)
