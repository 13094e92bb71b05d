"""One run of a study in one simulated world, and what it got right and wrong."""

from pydantic import BaseModel

from tapelab.statistics.findings import Finding
from tapelab.statistics.worlds import World


class Trial(BaseModel):
    """What each study's `trial(world, seed, folder)` returns."""

    findings: dict[str, Finding]
    measures: dict[str, float] = {}  # further figures, whose least and median values are shown

    def false_findings(self, world: World) -> list[str]:
        """The findings that were made though they are not there, or that name the wrong winner."""
        return [
            name
            for name, finding in self.findings.items()
            if finding.found and (name not in world.planted + world.also_true or self._misnames(name, world))
        ]

    def found_planted(self, world: World) -> bool:
        return all(self.findings[name].found and not self._misnames(name, world) for name in world.planted)

    def _misnames(self, name: str, world: World) -> bool:
        winner = self.findings[name].winner
        return name in world.planted and None not in (winner, world.winner) and winner != world.winner
