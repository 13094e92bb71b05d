"""`tapelab fetch`. It needs no Prefect server; flows/fetch.py has the same sources as flows."""

from typing import Annotated

from cyclopts import App, Parameter

from tapelab.fetch.params import Fetch
from tapelab.fetch.sources import SOURCES, Source

fetch = App(name="fetch", help="Download public data into a folder.")


def _add_command(source: Source) -> None:
    def command(*, params: Fetch) -> None:
        fetched = source.fetch(params)
        print(f"{params.out}: {len(fetched.new)} new, {len(fetched.present)} already there")
        if fetched.pending:
            print(f"Not yet complete, and left for a later fetch: {', '.join(map(str, fetched.pending))}")

    command.__annotations__["params"] = Annotated[source.params, Parameter(name="*", consume_multiple=True)]
    fetch.command(command, name=source.name, help=source.summary)


for _source in SOURCES.values():
    _add_command(_source)
