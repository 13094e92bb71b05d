"""The tables of bellwether's search for a network."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table


class Trials(Table):
    """The search's history. Trial 0 is the paper's network."""

    number: pl.Int32 = pa.Field(ge=0, unique=True)
    family: pl.String = pa.Field(isin=["grid", "sequence"])
    state: pl.String = pa.Field(isin=["complete", "pruned"])
    winner: pl.Boolean
    validation_accuracy: pl.Float64 = pa.Field(ge=0, le=1)
    train_accuracy: pl.Float64 = pa.Field(ge=0, le=1)
    validation_loss: pl.Float64 = pa.Field(ge=0)
    epochs: pl.Int32 = pa.Field(gt=0)
    train_windows: pl.Int64 = pa.Field(gt=0)
    epoch_windows: pl.Int64 = pa.Field(gt=0)  # drawn from them for each epoch
    parameters: pl.Int64 = pa.Field(gt=0)
    learning_rate: pl.Float64 = pa.Field(gt=0)
    clip: pl.Float64 = pa.Field(gt=0)
    decay: pl.Float64 = pa.Field(ge=0)
    initialiser: pl.String
    layers: pl.String


class Layers(Table):
    """The layers of the winner and of the paper's network, from input to output."""

    network: pl.String = pa.Field(isin=["winner", "paper"])
    layer: pl.String
    detail: pl.String
    output: pl.String  # its shape for one window, such as "8 × 8 × 96"
    parameters: pl.Int64 = pa.Field(ge=0)
