"""What the model search tries, under each preset."""

from itertools import product

from tapelab.params import Settings


class Hyperparameters(Settings):
    """The defaults are what Table 1's two models share."""

    n_estimators: int = 100
    max_depth: int
    colsample_bytree: float = 0.5
    min_child_weight: float = 13
    learning_rate: float
    gamma: float
    subsample: float = 0.5


class Search(Settings):
    grid: list[Hyperparameters]
    feature_counts: list[int]  # tried beside keeping every feature; the paper keeps 15
    folds: int


class Choice(Settings):
    hyperparameters: Hyperparameters
    features: list[str]


class Preset(Settings):
    search: Search
    seeds: int
    placebos: int


def _grid(**values: tuple[float, ...]) -> list[Hyperparameters]:
    return [Hyperparameters.model_validate(dict(zip(values, one, strict=True))) for one in product(*values.values())]


TABLE_1 = {
    "base": Hyperparameters(max_depth=3, learning_rate=0.05, gamma=0.08),
    "full": Hyperparameters(max_depth=5, learning_rate=0.01, gamma=0.05),
}

_QUICK_GRID = _grid(n_estimators=(50, 100), max_depth=(3,), learning_rate=(0.01, 0.05), gamma=(0.08,)) + _grid(
    n_estimators=(50, 100), max_depth=(5,), learning_rate=(0.01, 0.05), gamma=(0.05,)
)
_PAPER_GRID = _grid(
    n_estimators=(50, 100, 150),
    max_depth=(3, 5),
    colsample_bytree=(0.5, 0.8),
    min_child_weight=(5, 13),
    learning_rate=(0.01, 0.05),
    gamma=(0.05, 0.08),
    subsample=(0.5, 0.8),
)
PRESETS = {
    "quick": Preset(search=Search(grid=_QUICK_GRID, feature_counts=[5, 15], folds=3), seeds=5, placebos=19),
    "paper": Preset(search=Search(grid=_PAPER_GRID, feature_counts=[5, 10, 15, 25], folds=4), seeds=10, placebos=99),
}
