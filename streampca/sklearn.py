"""A stand-in for scikit-learn's `IncrementalPCA`: changing the import is the whole migration."""

from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.utils import gen_batches
from sklearn.utils.validation import validate_data

from streampca.frames import feature_names
from streampca.inputs import Floats, as_matrix, default_features, is_clean, is_complete
from streampca.model import align_signs
from streampca.summaries.covariance import WIDEST_EXACT
from streampca.summaries.learner import BlockLearner
from streampca.summaries.memory import empty_summary, new_memory
from streampca.threads import single_threaded

_DERIVED = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "noise_variance_",
    "mean_",
    "var_",
)
_EXACT_SHARE = 1 / 8  # from this many components a feature, the exact solver is the cheaper one


class IncrementalPCA(decomposition.IncrementalPCA):  # type: ignore[misc]
    """Incremental PCA with scikit-learn's parameters, attributes and methods.

    It is exact for up to 1,024 features, takes batches of any size, and keeps the signs of its
    components steady. It never changes its input, whatever `copy` says.

    >>> pca = IncrementalPCA(n_components=1)
    >>> for row in [(0, 0), (3, 3), (6, 3), (7, 2)]:
    ...     pca = pca.partial_fit([row])
    >>> pca.explained_variance_.round(9)
    array([11.])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, and learn the rows of `X`, which may be sparse."""
        self._validate_params()
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        self.batch_size_ = self.batch_size or 5 * X.shape[1]
        self._start(X.shape[1], min(X.shape[0], self.batch_size_))
        for batch in gen_batches(X.shape[0], self.batch_size_):
            rows = X[batch]
            self._learn(self._checked(rows.toarray() if hasattr(rows, "toarray") else rows))
        self._decompose()
        return self

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Learn more rows. The components are worked out when they are next used."""
        if "_learner" not in vars(self):
            self._validate_params()
            rows = self._checked(validate_data(self, X))
            self._start(rows.shape[1], len(rows))
        elif self.n_components not in (None, self.n_components_):
            raise ValueError(f"n_components was {self.n_components_}: call fit to change it")
        else:
            # scikit-learn's checks cost more than the learning, so they see only doubtful input.
            rows = np.asarray(X)
            usual = rows.dtype.kind in "fiu" and rows.shape[1:] == (self.n_features_in_,)
            usual = usual and rows.size > 0 and feature_names(X) == self._names
            if not (usual and is_clean(rows := as_matrix(rows))):
                rows = self._checked(validate_data(self, X, reset=False))
        self._learn(rows)
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in _DERIVED or "_learner" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._decompose()
        return vars(self)[name]

    def _start(self, width: int, first_batch: int) -> None:
        self.n_components_ = kept = self.n_components or min(width, first_batch)
        if kept > width:
            raise ValueError(f"n_components={kept} is more than n_features={width}")
        solver = "covariance" if _EXACT_SHARE * width <= kept and width <= WIDEST_EXACT else "auto"
        self._learner = BlockLearner(
            new_memory(empty_summary(width, solver, kept, False), None, None)
        )
        self._names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        self._previous: Floats | None = None

    def _checked(self, X: Any) -> Floats:
        rows = as_matrix(X)
        if not is_clean(rows):  # scikit-learn has refused NaN and infinity, but not 1e200
            is_complete(rows, default_features(rows.shape[1]))
        return rows

    def _learn(self, rows: Floats) -> None:
        self._learner.add(rows, None, complete=True)
        self.n_samples_seen_ = self._learner.count
        for name in _DERIVED:
            self.__dict__.pop(name, None)

    @single_threaded
    def _decompose(self) -> None:
        summary, kept = self._learner.settled().summary, self.n_components_
        count, width, total = summary.count, self.n_features_in_, summary.variances.sum()
        values, vectors = (array[:kept] for array in summary.spectrum(np.ones(width)))
        if len(values) < kept:  # too few rows: add orthogonal directions that have no variance
            filler = np.eye(kept - len(values), width)
            vectors = np.linalg.qr(np.concatenate([vectors, filler]).T)[0].T
            values = np.pad(values, (0, kept - len(values)))
        rest = min(count, width) - kept
        self.components_ = self._previous = align_signs(vectors, self._previous, range(width))
        self.explained_variance_ = values
        self.explained_variance_ratio_ = values / (total or 1.0)
        self.singular_values_ = np.sqrt(values * (count - 1))
        self.noise_variance_ = max(total - values.sum(), 0.0) / rest if rest > 0 else 0.0
        self.mean_, self.var_ = summary.mean, summary.squares / count
