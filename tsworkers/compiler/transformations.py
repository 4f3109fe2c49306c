"""Compiling one transformation: its feeder, its packer, its hooks and actions, and what it asks for."""

from collections.abc import Callable, Iterable

from tsworkers.compiler import defaults, trees
from tsworkers.compiler.bindings import Binder, Bound
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Hint
from tsworkers.compiler.graph import Node
from tsworkers.compiler.steps import Fitted, Steps
from tsworkers.compiler.topology import Topology
from tsworkers.model.definition import CompiledTransformation, TransformationDefinition
from tsworkers.model.errors import suggest
from tsworkers.model.hints import Plugin, Requirements
from tsworkers.model.machines import PHASES
from tsworkers.model.statuses import SIMULATED_BACKEND
from tsworkers.plugins import CutsRanges, Flushes, Reduces, points, registry
from tsworkers.settings import Settings


class TransformationCompiler:
    def __init__(
        self,
        topology: Topology,
        feeders: dict[str, Bound],
        steps: Steps,
        binder: Callable[[Hint], Binder],
        settings: Settings,
        backend: str | None,
        diagnostics: Diagnostics,
    ) -> None:
        self._topology = topology
        self._feeders = feeders
        self._steps = steps
        self._binder = binder
        self._settings = settings
        self._backend = backend
        self._diagnostics = diagnostics
        self.versions: list[object] = []

    def compile(self, node: Node, sandbox: list[str]) -> CompiledTransformation:
        """Compile one node. Its upstream nodes must have been compiled already."""
        topology, hint, binder = self._topology, node.hint, self._binder(node.written)
        workgraph_input = next((source for source in node.sources if source in self._feeders), None)
        evaluates = topology.evaluators.get(workgraph_input or "") == node.name
        feeder = self._feeder(node, binder, workgraph_input if evaluates else None)
        packer = binder.bind(points.PACKER, hint.packer or defaults.PACKER)
        fitted = self._fitted(node, packer)
        active_hook = (
            hint.hooks.Active and binder.bind(points.TRANSFORMATION_HOOK, hint.hooks.Active).plugin
        )
        divisible = getattr(packer.args, "divisible", True)
        if not divisible and active_hook and registry.declares("hook", active_hook.name, Flushes):
            message = (
                f"a flush accepts {packer.plugin.name}'s incomplete groups, "
                "which is for a person to do."
            )
            self._diagnostics.error("misplaced-plugin", message, node.place)
        self._check_packer(node, packer, fitted)
        definition = TransformationDefinition(
            **fitted.definition,
            transfer=node.transfer,
            driving_input=node.driving_input,
            partners={name: topology.streams(sources) for name, sources in node.partners.items()},
            joins=node.joins,
            flattened=[
                name
                for name, link in (node.step.inputs if node.step else {}).items()
                if link.node.get("linkMerge") == "merge_flattened" and f"{name}#1" in node.partners
            ],
            hidden=node.hidden,
            after=topology.waits(node),
            sandbox=self._sandbox(node, [*sandbox, *hint.output_sandbox]),
            workgraph_input=workgraph_input,
            evaluates=evaluates,
            derived=evaluates and feeder.plugin.args.get("of") in self._feeders,
            shares=evaluates and topology.is_shared(workgraph_input or ""),
            counts=bool(feeder.loaded and "input_overview" in feeder.loaded.parameters),
            held=topology.held[node.name],
            packer=packer.plugin,
            divisible=divisible,
            reduces=isinstance(packer.args, Reduces),
            ranges=packer.args.ranges if isinstance(packer.args, CutsRanges) else None,
            failure_hook=binder.bind(
                points.FAILURE_HOOK, hint.hooks.HandleFailedInput or defaults.FAILURE_HOOK
            ).plugin,
            active_hook=active_hook,
        )
        actions = {
            list_: [
                binder.bind(points.ACTIONS[list_], action).plugin
                for action in defaults.action_list(list_, getattr(hint.actions, list_))
            ]
            for list_ in (phase.actions for phase in PHASES.values())
        }
        return CompiledTransformation(
            name=node.name,
            definition=definition,
            feeder=feeder.plugin,
            requirements=self._requirements(node, fitted, packer),
            actions=actions,
            producers=topology.producers[node.name],
            plugins=binder.versions,
        )

    def _feeder(self, node: Node, binder: Binder, evaluated: str | None) -> Bound:
        if evaluated is None:
            edge = Plugin(
                name=defaults.EDGE_FEEDER, args={"sources": self._topology.streams(node.sources)}
            )
            return binder.bind(points.FEEDER, edge if node.sources else defaults.ONCE)
        feeder = self._feeders[evaluated]
        if feeder.loaded:
            binder.versions[str(feeder.loaded)] = feeder.loaded.version
        return feeder

    def _fitted(self, node: Node, packer: Bound) -> Fitted:
        if node.step is None:
            return Fitted()
        backend = (
            node.hint.requirements_template.backend if self._backend != SIMULATED_BACKEND else None
        )
        fitted = self._steps.fit(
            node, node.step, backend or self._backend, getattr(packer.args, "max_inputs", None)
        )
        self.versions += fitted.versions
        return fitted

    def _check_packer(self, node: Node, packer: Bound, fitted: Fitted) -> None:
        name = packer.plugin.name
        if isinstance(packer.args, Reduces | CutsRanges) and not node.driving_input:
            message = (
                f"{name} is for a step that runs a tool on a fed input, which '{node.name}' is not."
            )
            self._diagnostics.error("misplaced-plugin", message, node.place)
        elif isinstance(packer.args, Reduces) and fitted.loaded:
            outputs = fitted.definition["outputs"]
            for fault in trees.faults(node, fitted.loaded, outputs, self._topology.nodes):
                message = f"{name} cannot reduce with step '{node.name}': {fault}."
                self._diagnostics.error("not-reducible", message, node.place)

    def _sandbox(self, node: Node, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            parts = pattern.split("/")
            outside = not parts[0] or pattern == "." or ".." in parts
            if outside or any("**" in part and part != "**" for part in parts):
                message = f"'{pattern}' must be a pattern within the job's folder, such as '*.log'."
                self._diagnostics.error("bad-value", message, node.place)
        return patterns

    def _requirements(self, node: Node, fitted: Fitted, packer: Bound) -> Requirements:
        template = node.hint.requirements_template
        storage = template.output_storage or self._settings.output_storage
        destinations = packer.plugin.args.get("destinations")
        self._check_storages(node, destinations if isinstance(destinations, dict) else ())
        self._check_storages(node, node.transfer.storages if node.transfer else [storage])
        stated = template.model_dump(exclude_none=True)
        return Requirements.model_validate(
            fitted.requirements | stated | {"output_storage": storage}
        )

    def _check_storages(self, node: Node, names: Iterable[str]) -> None:
        for name in names:
            if self._backend != SIMULATED_BACKEND and name not in self._settings.storage:
                message = (
                    f"no storage element '{name}' is configured. "
                    f"{suggest(name, self._settings.storage)}"
                )
                self._diagnostics.error_on_submission("unknown-storage", message, node.place)
