"""The one wrapper that makes a plain function a cached task: it keys, loads, validates and commits."""

import time
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_type_hints

from tapelab.imports import resolve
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
    """`function` is `module:name`, imported only when the step has to run. The other keywords declare its outputs.

    A `gpu` step's calls run one at a time or, with `threads`, several at once, which take turns at the device.
    """

    declared: ClassVar[dict[str, "Step"]] = {}  # by signature, for a worker that is sent a call

    def __init__(self, function: str, /, *, gpu: bool = False, threads: bool = False, **kinds: Any) -> None:
        module, _, name = function.partition(":")
        self.function, self.gpu, self.threads, self.kinds = function, gpu, threads, kinds
        self.name = ".".join([*module.removeprefix("tapelab.").split(".")[:1], name])
        self.signature = f"{function}{kinds}"
        Step.declared[self.signature] = self
        schemas = {
            getattr(kind.schema if isinstance(kind, Partitioned) else kind, "__module__", "") for kind in kinds.values()
        }
        self.modules = (module, *sorted(schema for schema in schemas if schema.startswith("tapelab.")))

    def __call__(self, run: "Run", /, **given: Any) -> Outputs:
        """A step of the whole study. Prefect shows it as cached when the store has its result."""
        started, folder = time.monotonic(), self._folder(arguments.digests(given))
        found = outputs.look_up(run.store, folder)
        if found is None:
            log.info("%s", self.name)
        dispatch.whole(self, run.store, Call(folder, given), stored=found is not None)
        run.count(self, int(found is None), int(found is not None), time.monotonic() - started)
        return found or self._stored(run.store, folder)

    def map(self, run: "Run", calls: Mapping[K, Mapping[str, Any]], /, **shared: Any) -> Mapped[K]:
        """A step for each partition. Only the misses become tasks, and each task loads `shared` arguments once."""
        started, common = time.monotonic(), arguments.digests(shared)
        folders = {name: self._folder(common | arguments.digests(own)) for name, own in calls.items()}
        looked_up = run.store.for_each(partial(outputs.look_up, run.store), folders.values())
        found = {folder: stored for folder, stored in zip(folders.values(), looked_up, strict=True) if stored}
        misses = {folder: Call(folder, calls[name]) for name, folder in folders.items() if folder not in found}
        if misses:
            log.info("%s: %s to do, %s cached", self.name, f"{len(misses):,}", f"{len(found):,}")
            dispatch.fan_out(self, run.store, list(misses.values()), shared)
        made = run.store.for_each(partial(self._stored, run.store), misses)
        run.count(self, len(misses), len(found), time.monotonic() - started)
        found |= zip(misses, made, strict=True)
        return Mapped({name: found[folder] for name, folder in folders.items()})

    def execute(self, store: Store, calls: Iterable[Call], shared: Mapping[str, Any]) -> None:
        """Do the work, in whichever process this is."""
        function = resolve(self.function)
        hints = get_type_hints(function)

        def loaded(given: Mapping[str, Any], files: list[SourceFile]) -> dict[str, Any]:
            encoded = arguments.encode(given)
            return {name: arguments.decode(one, hints.get(name, Any), store, files) for name, one in encoded.items()}

        def execute_one(call: Call) -> None:
            files = [*shared_files]
            workspace = {"workspace": store.workspace(call.folder)} if "workspace" in hints else {}
            result = function(**common | loaded(call.arguments, files) | workspace)
            written = {
                name: writer.write(call.folder, kind, self._output(result, name)) for name, kind in self.kinds.items()
            }
            for file in files:
                file.require_unchanged()
            writer.finish(call.folder, written)

        shared_files: list[SourceFile] = []
        common, writer = loaded(shared, shared_files), outputs.Writer(store)
        try:
            for call in calls:
                if outputs.look_up(store, call.folder) is None:
                    execute_one(call)
        finally:
            writer.commit()

    def _output(self, result: Any, name: str) -> Any:
        bare = len(self.kinds) == 1 and name not in getattr(result, "_fields", ())
        value = result if bare else getattr(result, name)
        return value() if callable(value) else value

    def _folder(self, digests: dict[str, str]) -> str:
        return f"cache/{self.name}/{keys.key(self.signature, self.modules, digests)}"

    def _stored(self, store: Store, folder: str) -> Outputs:
        for pause in (0, 0.1, 2):  # another run may be writing the same manifest
            time.sleep(pause)
            if found := outputs.look_up(store, folder):
                return found
        raise RuntimeError(f"{self.name} finished, but {store.root} lacks its result. Do all workers share it?")
