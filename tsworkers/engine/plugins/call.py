"""Calling a plugin: injection, the deadline, and turning whatever goes wrong into one error."""

import asyncio
import inspect
import json
import traceback
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tsworkers.db import workgraphs
from tsworkers.engine.deadline import deadline
from tsworkers.engine.plugins.catalogue_view import CatalogueView
from tsworkers.engine.plugins.workgraph_view import View
from tsworkers.engine.work import Work
from tsworkers.model import limits
from tsworkers.model.entities import Transformation, Workgraph
from tsworkers.model.errors import NotFound, PluginError, Unavailable, explain
from tsworkers.model.hints import Plugin
from tsworkers.model.identity import Json
from tsworkers.plugins import registry
from tsworkers.ports import Catalogue, WorkgraphView
from tsworkers.settings import Settings
from tsworkers.storage import Storage


class BadProposal(Exception):
    """Raised inside `Call.guarded` about something that the plugin proposed."""


class Call:
    """A plugin, bound to its arguments and to the transformation or workgraph that it works for."""

    def __init__(
        self,
        work: Work,
        owner: Transformation | Workgraph,
        kind: registry.Kind,
        plugin: Plugin,
        services: Mapping[type, object] | None = None,
    ) -> None:
        self._work = work
        try:
            self.plugin = registry.load(kind, plugin.name)
            self.args = self.plugin.parse(plugin.args)
        except NotFound as error:
            raise PluginError(str(error)) from None
        except ValidationError as error:
            raise PluginError(
                f"{kind} {plugin.name} refuses its arguments: {explain(error)}"
            ) from None
        workgraph = owner.workgraph if isinstance(owner, Transformation) else owner
        self._injectable: dict[object, object] = {
            Settings: work.settings,
            Storage: work.runtime.storage,
            Catalogue: CatalogueView(work.db, workgraph.line),
            WorkgraphView: View(work.db, workgraph.key),
            Workgraph: workgraph,
            type(owner): owner,
        }
        self._injectable.update((services or {}).items())
        if owner.plugins.get(str(self.plugin)) != self.plugin.version:
            self._record_version(workgraph.key, owner)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Apply the deadline and error handling while a plugin runs or its proposals are checked."""
        with deadline(self._work.settings.deadline_seconds, self.plugin, PluginError):
            try:
                yield
            except Unavailable:
                raise
            except BadProposal as error:
                raise PluginError(f"{self.plugin} {error}") from None
            except (Exception, SystemExit) as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(frame.filename).name}:{frame.lineno}"
                raise PluginError(
                    f"{self.plugin} raised {type(error).__name__}: {error} ({where})"
                ) from error

    def proposals(self, **keywords: object) -> Iterator[Any]:
        """Yield the plugin's proposals. The plugin runs only as they are read, so read under `guarded`."""
        arguments = {
            name: keywords[name] if name in keywords else self._injectable[annotation]
            for name, annotation in self.plugin.parameters.items()
            if name in keywords or annotation in self._injectable
        }
        if self.plugin.args_model is not registry.NoArgs:
            arguments[f"{self.plugin.kind}_args"] = self.args
        result = self.plugin.function(**arguments)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if isinstance(result, AsyncIterator):
            yield from _drive(result)
        elif isinstance(result, Iterable):
            yield from result
        elif result is not None:
            yield result

    def _record_version(self, key: int, owner: Transformation | Workgraph) -> None:
        name, version = str(self.plugin), self.plugin.version
        transformation_id = owner.id if isinstance(owner, Transformation) else None
        with self._work.batch(key, exclusive=True) as batch:
            current = (
                batch.transformation(transformation_id)
                if transformation_id
                else workgraphs.load(batch.db, key)
            )
            if (was := current.plugins.get(name)) != version:
                batch.log(f"{name} changed from {was} to {version}", transformation_id)
                update = (
                    workgraphs.update_transformation if transformation_id else workgraphs.update
                )
                update(
                    batch.db, transformation_id or key, plugins=current.plugins | {name: version}
                )


def _drive(generator: AsyncIterator[Any]) -> Iterator[Any]:
    loop = asyncio.new_event_loop()
    try:
        while True:
            yield loop.run_until_complete(anext(generator))
    except StopAsyncIteration:
        pass
    finally:
        loop.close()


def stored_state(state: object) -> Json:
    """Return a copy of a plugin's state as it would be read back from the database."""
    try:
        text = json.dumps(state, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        raise BadProposal(f"proposed a state that is not JSON: {error}") from None
    if not isinstance(state, dict) or len(text) > limits.PLUGIN_STATE_BYTES:
        raise BadProposal(
            f"proposed a state that is not a dict of at most {limits.PLUGIN_STATE_BYTES} bytes"
        )
    copy: Json = json.loads(text)
    return copy


def stored_seconds(seconds: object) -> float:
    if not (isinstance(seconds, int | float) and 0 <= seconds < 10**9):
        raise BadProposal(f"proposed a delay of {seconds!r} seconds")
    return seconds
