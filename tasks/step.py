"""The one wrapper that makes a plain function a cached task: it keys, loads, validates and commits."""

import pkgutil
import time
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_type_hints

from tapelab.progress import log
from tapelab.sources import SourceFile
from tapelab.store.files import Store
from tapelab.tasks import arguments, dispatch, keys, outputs
from tapelab.tasks.dispatch import Call
from tapelab.tasks.outputs import Partitioned

if TYPE_CHECKING:
    from tapelab.tasks.run import Run

__all__ = ["Partitioned", "Step"]

K = TypeVar("K", bound=Hashable)
Outputs = dict[str, Any]  # by name: a Ref, or a Ref for each partition


class Mapped(dict[K, Outputs]):
    """Each partition's outputs."""

    def each(self, output: str) -> dict[K, Any]:
        return {name: outputs[output] for name, outputs in self.items()}


class Step:
    """`function` is `module:name`, imported only when the step has to run. The keywords declare its outputs."""

    declared: ClassVar[dict[str, "Step"]] = {}  # by signature, for a worker that is sent a call

    def __init__(self, function: str, /, *, gpu: bool = False, **kinds: Any) -> None:
        module, _, name = function.partition(":")
        self.function, self.gpu, self.kinds = function, gpu, kinds
        self.name = ".".join([*module.removeprefix("tapelab.").split(".")[:1], name])
        self.signature = f"{function}{kinds}"
        Step.declared[self.signature] = self
        schemas = {
            getattr(kind.schema if isinstance(kind, Partitioned) else kind, "__module__", "") for kind in kinds.values()
        }
        self.modules = (module, *sorted(schema for schema in schemas if schema.startswith("tapelab.")))

    def __call__(self, run: "Run", /, **given: Any) -> Outputs:
        """A step of the whole study. Prefect shows it as cached when the store has its result."""
        folder = self._folder(given)
        found = outputs.look_up(run.store, folder)
        if found is None:
            log.info("%s", self.name)
        run.count(self, ran=int(found is None), cached=int(found is not None))
        dispatch.whole(self, run.store, Call(folder, arguments.encode(given)), stored=found is not None)
        return found or self._stored(run.store, folder)

    def map(self, run: "Run", calls: Mapping[K, Mapping[str, Any]], /, **shared: Any) -> Mapped[K]:
        """A step for each partition, with `shared` arguments added to each. Only the misses become tasks."""
        given = {name: {**shared, **own} for name, own in calls.items()}
        folders = {name: self._folder(one) for name, one in given.items()}
        found = {folder: outputs.look_up(run.store, folder) for folder in folders.values()}
        misses = {folder: given[name] for name, folder in folders.items() if found[folder] is None}
        run.count(self, ran=len(misses), cached=len(found) - len(misses))
        if misses:
            log.info("%s: %s to do, %s cached", self.name, f"{len(misses):,}", f"{len(found) - len(misses):,}")
            dispatch.fan_out(self, run.store, [Call(folder, arguments.encode(one)) for folder, one in misses.items()])
        return Mapped({name: found[key] or self._stored(run.store, key) for name, key in folders.items()})

    def execute(self, store: Store, call: Call) -> None:
        """Do the work, in whichever process this is. It needs only the store and the call, which is plain JSON."""
        if outputs.look_up(store, call.folder):
            return
        function = pkgutil.resolve_name(self.function)
        hints = get_type_hints(function)
        files: list[SourceFile] = []
        given = {
            name: arguments.decode(one, hints.get(name, Any), store, files) for name, one in call.arguments.items()
        }
        if "workspace" in hints:
            given["workspace"] = store.workspace(call.folder)
        result = function(**given)
        written = {}
        for name, kind in self.kinds.items():
            value = (
                result if len(self.kinds) == 1 and name not in getattr(result, "_fields", ()) else getattr(result, name)
            )
            written[name] = outputs.write(store, call.folder, kind, value() if callable(value) else value)
        for file in files:
            file.require_unchanged()
        outputs.commit(store, call.folder, written)

    def _folder(self, given: Mapping[str, Any]) -> str:
        content = arguments.content(dict(sorted(given.items())))
        return f"cache/{self.name}/{keys.key(self.signature, self.modules, content)}"

    def _stored(self, store: Store, folder: str) -> Outputs:
        for pause in (0, 0.1, 2):  # another run may be writing the same manifest
            time.sleep(pause)
            if found := outputs.look_up(store, folder):
                return found
        raise RuntimeError(f"{self.name} finished, but {store.root} lacks its result. Do all workers share it?")
