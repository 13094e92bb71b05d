"""`tapelab record`."""

from datetime import date
from pathlib import Path
from textwrap import fill
from typing import Annotated

from cyclopts import App, Parameter

from tapelab.cli.options import StoreOption, StudyName
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.markets.names import MarketName
from tapelab.record.book import Record, find_record, markets_with_records
from tapelab.store.files import Store
from tapelab.store.models import Models

record = App(name="record")
Market = Annotated[MarketName | None, Parameter(help="Needed when the store has several markets of the study.")]
Simulated = Annotated[bool | None, Parameter(help="The record of simulated input. Default: only if there is no other.")]


@record.command
def show(
    study: StudyName | None = None,
    /,
    *,
    market: Market = None,
    simulated: Simulated = None,
    out: Path | None = None,
    every_row: bool = False,
    store: StoreOption = None,
) -> None:
    """How each market's predictions have done against their baselines.

    Parameters
    ----------
    out
        A new Parquet file to write the rows to.
    every_row
        Write the superseded and withdrawn rows too.
    """
    home = Store(store)
    if study and (market or out or simulated is not None):
        records = [find_record(home, study, market, simulated)]
    elif out:
        raise InputError("--out takes one record; name its study")
    else:
        studies = [study] if study else STUDIES
        records = [Record(home, name, *one) for name in studies for one in markets_with_records(home, name)]
        records = [one for one in records if market in (None, one.market) and simulated in (None, one.simulated)]
    print("\n\n".join(map(_summary, records)) or f"{home.root} has no record yet; `tapelab score` starts one.")
    if out:
        if out.exists():
            raise InputError(f"{out} exists; give --out a new file")
        records[0].rows(every=every_row).write_parquet(out, mkdir=True)


@record.command
def withdraw(
    study: StudyName,
    day: date,
    /,
    *,
    to: date | None = None,
    market: Market = None,
    model: str | None = None,
    simulated: Simulated = None,
    store: StoreOption = None,
) -> None:
    """Take back the scorings of DAY. Their rows are kept and marked, and no longer judged.

    Parameters
    ----------
    day
        The day that was scored, such as 2024-01-31.
    to
        The last day, to withdraw several.
    model
        Only this model's scorings. Default: every model's, and for extrema the ticks that were kept.
    """
    chosen = find_record(Store(store), study, market, simulated)
    days = chosen.withdraw(day, to or day, model)
    print(f"Days withdrawn from the record of {chosen.title}: {len(days):,}. Scoring a day again puts it back.")
    if days and chosen.history.ever_kept and not model and (later := [one for one in chosen.days() if one > days[0]]):
        print(f"The days from {later[0]} went on from these. Score that day again, which also mends the rest.")


def _summary(one: Record) -> str:
    from tapelab.record.judgement import judge
    from tapelab.record.section import describe, leads_table

    in_use = Models(one.store, one.study, one.market).in_use
    judged = judge(one.daily(), one.history.standards, in_use.name if in_use else None)
    leads = [f"Lead over {baseline}: {lead}." for baseline, lead in leads_table(judged).iter_rows()]
    lines = [*judged.sentences(), describe(judged), *leads]
    return "\n".join([one.title, *(fill(line, 100, initial_indent="  ", subsequent_indent="  ") for line in lines)])
