"""The steps of the bellwether study that train or run a network."""

from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.schemas.bellwether_learning import DeletionShifts, Layers, Predictions, TradeScores, Trials
from tapelab.tasks.step import Step

search = Step(
    "tapelab.bellwether.learning.search:search",
    gpu=True,
    model=bytes,
    paper_model=bytes,
    architecture=Architecture,
    fit=Fit,
    paper_fit=Fit,
    trials=Trials,
    layers=Layers,
)
train = Step("tapelab.bellwether.learning.fitting:train", gpu=True, model=bytes, fit=Fit)
untrain = Step("tapelab.bellwether.learning.fitting:untrain", model=bytes)

predict = Step("tapelab.bellwether.learning.scoring:predict", gpu=True, predictions=Predictions)
score_trades = Step("tapelab.bellwether.learning.scoring:score_trades", gpu=True, scores=TradeScores)
delete_trades = Step("tapelab.bellwether.learning.scoring:delete_trades", gpu=True, shifts=DeletionShifts)
