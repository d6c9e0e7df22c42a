"""A Model: the principal components of a summary at one moment. It never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

import msgspec
import numpy as np

from streampca.errors import NotReady, StateError
from streampca.frames import arranged, feature_names, rows_by_name
from streampca.inputs import Floats
from streampca.summaries.gaussians import LowRankGaussian
from streampca.summaries.summary import Summary, unit_scale

SCHEMA = 1
_OPTIONAL: dict[str, Any] = {"key": None, "version": 0, "time": None, "prepared": {}}
_HYSTERESIS = 0.01  # a component is dropped only if the others pass the wanted share by this much
_ROUNDING = 1e-12  # a component with less than this share of the variance is rounding error
_TIE = 1e-6  # values this close count as equal, or rounding could decide a sign
_MIN_NOISE = 1e-9  # at least this share of a feature's variance is independent of the others


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Principal components, and the projections and distances that they define.

    Methods take rows x features, as an array or a dataframe. A missing value is given its
    expected value under the model, so distances measure the observed features only.
    """

    features: tuple[str, ...]
    n_samples: int  # events accepted
    weight: float  # their total weight, after forgetting
    solver: str
    mean: Floats
    scale: Floats  # what each feature is divided by: ones, unless standardised
    components: Floats  # components x features, orthonormal, by falling variance
    explained_variance: Floats
    total_variance: float
    t2_limit: float | None = None  # a Monitor's models say which values are alarming
    spe_limit: float | None = None
    # The rest come from a model record, and say whose model it is and what it was given.
    key: str | None = None
    version: int = 0
    time: float | None = None
    prepared: dict[str, tuple[str, ...]] = field(default_factory=dict)  # such as ("rate", "log")

    def __post_init__(self) -> None:
        for array in (self.mean, self.scale, self.components, self.explained_variance):
            array.flags.writeable = False

    @classmethod
    def of(
        cls,
        summary: Summary,
        features: Sequence[str],
        n_samples: int,
        n_components: float | None,
        standardize: bool,
        previous: Floats | None = None,
    ) -> Model:
        """Decompose a summary, keeping the number and the signs of the `previous` components."""
        if summary.count < 2:
            raise NotReady(
                f"a model needs at least two rows, and {summary.count} have been learned"
            )
        variances = summary.variances
        scale = unit_scale(variances) if standardize else np.ones(len(variances))
        total = float((variances / scale / scale).sum())
        values, vectors = summary.spectrum(scale)
        kept = _component_count(
            values, total, n_components, 0 if previous is None else len(previous)
        )
        return cls(
            tuple(features),
            n_samples,
            summary.weight,
            summary.scatter.solver,
            summary.mean,
            scale,
            align_signs(vectors[:kept], previous, features),
            values[:kept],
            total,
        )

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.explained_variance / (self.total_variance or 1.0)

    def transform(self, X: Any) -> Floats:
        """Each row's coordinates on the components."""
        coordinates: Floats = self.standardized(X) @ self.components.T
        return coordinates

    def inverse_transform(self, Z: Any) -> Floats:
        """The rows that have these coordinates and nothing else, in the original units.

        Coordinates that are named `pc0`, `pc1` and so on may come in any order.
        """
        names, given = coordinate_names(len(self.components)), feature_names(Z)
        if isinstance(Z, Mapping):
            Z = [Z[name] for name in names]
        elif given and set(names).issubset(given):
            Z = arranged(Z, given, names)
        z: Floats = np.asarray(Z, dtype=np.float64) @ self.components
        return z * self.scale + self.mean

    def t2(self, X: Any) -> Floats:
        """Hotelling's T²: how far out each row is along the components, in squared sigmas."""
        return self.distances(self.standardized(X))[0]

    def spe(self, X: Any) -> Floats:
        """The squared prediction error: how far each row is from the components' subspace."""
        return self.distances(self.standardized(X))[1]

    def distances(self, z: Floats) -> tuple[Floats, Floats]:
        """T² and SPE of complete rows that are already centred and scaled."""
        coordinates = z.dot(self.components.T)
        residuals = z - coordinates.dot(self.components)
        real = self.explained_variance > _ROUNDING * self.total_variance
        inverse = 1 / np.where(real, self.explained_variance, np.inf)
        return (coordinates * coordinates).dot(inverse), np.vecdot(residuals, residuals)

    def to_json(
        self, key: str | None = None, version: int | None = None, time: float | None = None
    ) -> str:
        """The model record, as the worker publishes it. An argument replaces the model's own."""
        given = {"key": key, "version": version, "time": time}
        record: dict[str, Any] = {"schema": SCHEMA} | given
        record |= {f.name: getattr(self, f.name) for f in fields(self) if given.get(f.name) is None}
        record["explained_variance_ratio"] = self.explained_variance_ratio
        if not self.prepared:
            del record["prepared"]
        return msgspec.json.encode(record, enc_hook=lambda array: array.tolist()).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Model:
        """Read a model record."""
        try:
            record = _OPTIONAL | msgspec.json.decode(text, type=dict[str, Any])
            if record["schema"] != SCHEMA:
                raise ValueError(f"its schema is {record['schema']!r}, and this release reads 1")
            values: dict[str, Any] = {
                f.name: msgspec.convert(record[f.name], Any if f.type == Floats else f.type)
                for f in fields(cls)
            }
            width, kept = len(values["features"]), len(values["explained_variance"])
            shapes = {"mean": width, "scale": width, "components": (kept, width)}
            for name, shape in {**shapes, "explained_variance": kept}.items():
                values[name] = np.array(values[name], dtype=np.float64).reshape(shape)
        except KeyError as error:
            raise StateError(f"this is not a model record: it lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise StateError(f"this is not a model record: {error}") from error
        return cls(**values)

    def __repr__(self) -> str:
        return (
            f"<Model of {self.n_samples} events: {len(self.components)} components explain "
            f"{self.explained_variance_ratio.sum():.1%} of {len(self.features)} features>"
        )

    def standardized(self, X: Any) -> Floats:
        """The rows centred and scaled, with each missing value at its expected value."""
        z = (rows_by_name(X, self.features) - self.mean) / self.scale
        missing = np.isnan(z)
        if missing.any():
            # Probabilistic PCA: the variance that the components leave is taken as even noise.
            rest = max(len(self.features) - len(self.components), 1)
            left = (self.total_variance - self.explained_variance.sum()) / rest
            spreads = np.sqrt(np.maximum(self.explained_variance - max(left, 0.0), 0.0))
            loadings = self.components * spreads[:, None]
            noise = np.maximum(left, _MIN_NOISE * (loadings * loadings).sum(axis=0))
            z = LowRankGaussian(loadings, np.where(noise > 0, noise, 1.0)).fill(z)[0]
        return z


def coordinate_names(count: int) -> list[str]:
    return [f"pc{i}" for i in range(count)]


def _component_count(values: Floats, total: float, wanted: float | None, previous: int) -> int:
    """How many components to keep. A share is always met, and the count does not flap around it."""
    if wanted is None or isinstance(wanted, Integral):
        return len(values[:wanted])
    reached = np.cumsum(values) + _ROUNDING * total
    least, most = np.searchsorted(reached, [wanted * total, (wanted + _HYSTERESIS) * total]) + 1
    return min(max(previous, int(least)), int(most), int(least) + 1, len(values))


def align_signs(vectors: Floats, previous: Floats | None, names: Sequence[Any]) -> Floats:
    """Point each vector the way it pointed before, or else make its largest entry positive."""
    signs = np.zeros(len(vectors))
    if previous is not None and previous.shape[1] == vectors.shape[1]:
        shared = min(len(previous), len(vectors))
        signs[:shared] = np.vecdot(vectors[:shared], previous[:shared])
    for index in np.flatnonzero(np.abs(signs) <= _TIE):
        sizes = np.abs(vectors[index])
        ties = np.flatnonzero(sizes >= sizes.max() * (1 - _TIE)).tolist()
        signs[index] = vectors[
            index, min(ties, key=names.__getitem__)
        ]  # ties go by name, not column
    return np.ascontiguousarray(vectors * np.sign(signs)[:, None])
