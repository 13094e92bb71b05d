"""The studies by name. Each part is imported when it is asked for, so that the commands start quickly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tapelab import folders
from tapelab.imports import resolve
from tapelab.params import RunParams, ScoreParams, SimulationParams


@dataclass(frozen=True)
class Study:
    name: str
    question: str

    @property
    def params(self) -> type[RunParams]:
        return resolve(f"tapelab.{self.name}.params:Params")

    @property
    def score_params(self) -> type[ScoreParams]:
        return resolve(f"tapelab.{self.name}.params:Score")

    @property
    def simulation(self) -> type[SimulationParams]:
        return resolve(f"tapelab.{self.name}.params:Simulation")

    def flow(self, name: Literal["study", "score"]) -> Any:
        return resolve(f"tapelab.flows.{self.name}:{name}")

    def simulate(self, simulation: SimulationParams, out: Path) -> dict[str, Any]:
        """Write simulated input to `out`, and return the parameters that run the study on it."""
        write = resolve(f"tapelab.{self.name}.simulate:simulate")
        with folders.replacing(out, folders.simulation_of(self.name)) as staging:
            fields = write(simulation, staging)

        def moved(paths: Any) -> list[str]:
            return [
                str(out / Path(path).relative_to(staging)) for path in (paths if isinstance(paths, list) else [paths])
            ]

        return {name: moved(value) if name in self.params.input_names() else value for name, value in fields.items()}


STUDIES = {
    study.name: study
    for study in (
        Study("bellwether", "Which trades carry the information about the next price move?"),
        Study("extrema", "Will price rebound from a recent extreme, and does trading that pay?"),
        Study("chain", "Does a blockchain's transaction graph add to price and social indicators?"),
    )
}
