"""What makes a function of a form into a deployment, whose runs are named and end with a plain message."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed, State
from pydantic import BaseModel, ValidationError

from tapelab.deployments import tracking
from tapelab.deployments.form_schema import in_form_terms, schema_of
from tapelab.deployments.outcomes import MarketClosed, Outcome, Subject, Trigger, subject_of
from tapelab.deployments.schedules import Timetable
from tapelab.engine.children import ChildError
from tapelab.errors import InputError, explain
from tapelab.progress import log

ENTRYPOINTS = "tapelab.deployments.entrypoints"


@dataclass(frozen=True)
class Deployment:
    flow_name: str
    name: str
    description: str
    form: type[BaseModel]
    work: Callable[[Any, Trigger], Outcome]  # it is given the form, filled in
    schedule: Callable[[Timetable], str | None] = lambda timetable: None  # a cron, in the timetable's zone
    parameters: dict[str, Any] = field(default_factory=dict)
    pool: str = "cpu"
    hidden: tuple[str, ...] = ()  # fields that may hold a secret, since parameters are on show

    @property
    def attribute(self) -> str:
        """The flow's name in the module from which workers load it."""
        return f"{self.flow_name}_{self.name}".replace("-", "_")

    @property
    def entrypoint(self) -> str:
        return f"{ENTRYPOINTS}.{self.attribute}"

    @property
    def schema(self) -> dict[str, Any]:
        """It names the entrypoint, since the UI's Duplicate copies a deployment's schema and not its entrypoint."""
        schema = schema_of(self.form)
        shown = {name: about for name, about in schema["properties"].items() if name not in self.hidden}
        return schema | {"properties": shown, "$comment": self.entrypoint}

    @cached_property
    def flow(self) -> Flow:
        """It takes the form's fields one by one, as `prefect deployment run -p NAME=VALUE` gives them."""

        def run(**parameters: Any) -> State:
            return self._run({name: value for name, value in parameters.items() if value is not None})

        keyword = inspect.Parameter.KEYWORD_ONLY
        fields = [inspect.Parameter(name, keyword, default=None) for name in self.form.model_fields]
        run.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
        return Flow(run, name=self.flow_name, persist_result=False, validate_parameters=False)

    def subject(self, parameters: dict[str, Any], trigger: Trigger) -> Subject:
        return subject_of(self.flow_name, self.name, parameters, trigger)

    def _run(self, parameters: dict[str, Any]) -> State:
        context = FlowRunContext.get()
        assert context is not None
        assert context.flow_run is not None
        trigger = tracking.trigger_of(context.flow_run)
        log.addFilter(self._reword)
        try:
            with tracking.tracked(self.subject(parameters, trigger), self._in_form_terms) as finish:
                outcome = finish(self.work(self._filled_in(parameters), trigger))
        except MarketClosed as closed:
            return Completed(name="Skipped", message=str(closed))
        except (InputError, ChildError) as error:  # a traceback would add nothing
            return Failed(message=self._in_form_terms(str(error)))
        finally:
            log.removeFilter(self._reword)
        return Completed(message=outcome.message)

    def _filled_in(self, parameters: dict[str, Any]) -> BaseModel:
        try:
            return self.form(**parameters)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def _in_form_terms(self, text: str) -> str:
        return in_form_terms(text, self.form.model_fields)

    def _reword(self, record: Any) -> bool:
        record.msg, record.args = self._in_form_terms(record.getMessage()), ()
        return True
