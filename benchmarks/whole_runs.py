"""Whole runs under the `quick` preset, each in a new process with an empty cache, on files written for it.

An untimed run on the `tiny` input first compiles Numba's kernels and migrates the embedded server's database, as a
user's first run does. `small` uses that input throughout.
"""

import os
import pkgutil
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import interfaces
from benchmarks.case import Case
from benchmarks.interfaces import Fields, Watched, by_command, deployed, in_python, served, watched_command
from benchmarks.rows import Row, figure, share, speed_up, timed
from benchmarks.subjects import script
from benchmarks.timing import in_own_process
from tapelab.results import read_summary

ORDINARY = ("tiny", "usual", "tenfold")
NOT_AWKWARD = (*ORDINARY, "large", "paper-sample")


class Bench:
    """A study's inputs in a scratch folder."""

    def __init__(self, study: str, folder: Path, small: bool) -> None:
        cases: dict[str, Case] = pkgutil.resolve_name(f"benchmarks.{study}.cases:CASES")
        self.cases = dict.fromkeys(cases, cases["tiny"]) if small else cases
        self.folder, self._inputs = folder, dict[str, Fields]()

    def awkward(self) -> list[str]:
        return [case for case in self.cases if case not in NOT_AWKWARD]

    def inputs(self, case: str) -> Fields:
        if case not in self._inputs:
            (self.folder / case).mkdir()
            self._inputs[case] = self.cases[case].write(self.folder / case)
        return self._inputs[case]

    def fresh(self, case: str) -> Fields:
        """With an empty cache and no run folder."""
        for left in [self.folder / "run/out", self.folder / "run/store"]:
            shutil.rmtree(left, ignore_errors=True)
        (self.folder / "run").mkdir(exist_ok=True)
        return self.inputs(case) | {"store": str(self.folder / "run/store"), "out": str(self.folder / "run/out")}


def ordinary(study: str, small: bool) -> Iterator[Row]:
    """Tiny, usual and ten times usual; how time and memory grow; and what is not the study's own work."""
    with _bench(study, small) as bench:
        python = {case: in_python(study, bench.fresh(case)) for case in ORDINARY}
        command = {case: watched_command(study, bench.fresh(case)) for case in ORDINARY}
        with served(bench.folder / "served") as server:
            for case in ORDINARY:
                seconds = (
                    python[case].seconds,
                    command[case].seconds,
                    deployed(study, fields := bench.fresh(case), server),
                )
                yield timed(
                    f"{bench.cases[case].description}: Python / command / deployed", seconds, python[case].megabytes
                )
            again = "The last, unchanged, with a server up"
            yield figure(f"{again}: `tapelab run`", by_command(study, fields, server), "s", under=10)
            yield figure(f"{again}: `prefect deployment run`", deployed(study, fields, server), "s", under=10)
    usual, tenfold = python["usual"], python["tenfold"]
    yield share("Ten times the partitions: time", tenfold.seconds, "the usual input", usual.seconds, "s", 11)
    yield share("Ten times the partitions: memory", tenfold.megabytes, "the usual input", usual.megabytes, "MB", 1.3)
    yield _overhead(command["tenfold"])


def awkward(study: str, small: bool) -> Iterator[Row]:
    with _bench(study, small) as bench:
        for case in bench.awkward():
            run = in_python(study, bench.fresh(case))
            yield timed(f"{bench.cases[case].description}: Python", [run.seconds], run.megabytes)


def awkward_under_prefect(study: str, small: bool) -> Iterator[Row]:
    with _bench(study, small) as bench:
        command = {case: by_command(study, bench.fresh(case)) for case in bench.awkward()}
        with served(bench.folder / "served") as server:
            for case in bench.awkward():
                seconds = command[case], deployed(study, bench.fresh(case), server)
                yield timed(f"{bench.cases[case].description}: command / deployed", seconds)


def against_plain(study: str, small: bool) -> Iterator[Row]:
    """The study's `method.py` and `plain.py`, neither with controls. Their results must agree."""
    with _bench(study, small) as bench:
        fields, work = bench.fresh("large"), bench.cases["large"].description
        seconds, megabytes, ours = in_own_process(script, study, "method", fields, Path(fields["out"]))
        (out := bench.folder / "plain").mkdir()
        plain_seconds, plain_megabytes, theirs = in_own_process(script, study, "plain", bench.inputs("large"), out)
    yield speed_up(f"{work}, without controls", seconds, "the plain script", plain_seconds, at_least=5)
    yield share("Its memory", megabytes, "the plain script", plain_megabytes, "MB", at_most=0.5)
    pkgutil.resolve_name(f"benchmarks.{study}.method:agree")(ours, theirs)


def paper_sample(small: bool) -> Iterator[Row]:
    """The bellwether study, controls included, on as many trades as its paper's regressions."""
    with _bench("bellwether", small) as bench:
        fields = bench.fresh("paper-sample")
        run = watched_command("bellwether", fields)
        steps = read_summary(fields["out"]).provenance.seconds
        slowest = sorted(steps, key=steps.__getitem__, reverse=True)[:8]
        yield figure(bench.cases["paper-sample"].description, run.seconds, "s")
        yield figure("Its memory", run.megabytes, "MB", under=4096)
        yield _overhead(run)
        yield from (figure(f"Its step `{name}`", steps[name], "s") for name in slowest)
        for name, folder in {"input": "paper-sample", "store": "run/store", "run folder": "run/out"}.items():
            stored = sum(path.stat().st_size for path in (bench.folder / folder).rglob("*") if path.is_file())
            yield figure(f"Its {name} on disk", stored / 2**20, "MB")


def start_up(small: bool) -> Iterator[Row]:
    for words, status in ("--help", 0), ("run bellwether --help", 0), ("run chain --prices a --out b --preset no", 2):
        seconds = min(interfaces.command("tapelab", *words.split(), status=status) for _ in range(1 if small else 3))
        yield figure(f"`tapelab {words}`", seconds, "s", under=1)


def _overhead(run: Watched) -> Row:
    parts = f"{run.between_steps:.1f} s between steps, {run.validating:.1f} s in pandera"
    spent = 100 * (run.between_steps + run.validating) / run.seconds
    return figure(f"Its orchestration and validation, by the command: {parts}", spent, "%", under=10)


@contextmanager
def _bench(study: str, small: bool) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="tapelab-benchmark-") as folder:
        bench = Bench(study, Path(folder), small)
        os.environ["TAPELAB_HOME"] = f"{folder}/home"  # for the history of runs, which is not to be the user's
        by_command(study, bench.fresh("tiny"))
        yield bench
