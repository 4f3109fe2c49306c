"""The compiler's entry point."""

import posixpath

from tsworkers.compiler import defaults
from tsworkers.compiler.bindings import Binder, Bound
from tsworkers.compiler.bundling import Sources
from tsworkers.compiler.constants import Constants
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Hint, Step, read
from tsworkers.compiler.graph import Graph, Node
from tsworkers.compiler.parsing import Map
from tsworkers.compiler.plain.fitting import PlainGraph, PlainSteps
from tsworkers.compiler.plain.rewriting import Rewritten, rewrite
from tsworkers.compiler.processes import Bodies, digest
from tsworkers.compiler.shorthands import expand_run_process
from tsworkers.compiler.steps import Steps
from tsworkers.compiler.surveys import Survey, survey
from tsworkers.compiler.topology import Topology
from tsworkers.compiler.transformations import TransformationCompiler
from tsworkers.model.definition import (
    Bundle,
    CompiledTransformation,
    CompiledWorkgraph,
    WorkgraphDefinition,
    files_of_input,
)
from tsworkers.model.errors import BadRequest, Problem, Unavailable, suggest
from tsworkers.model.hints import Defaults, JobHint, Plugin, TransformationHint, WorkgraphHint
from tsworkers.model.statuses import ActionList
from tsworkers.plugins import points
from tsworkers.settings import Settings
from tsworkers.storage import Storage


def compile_bundle(
    bundle: Bundle, settings: Settings, *, backend: str | None = None
) -> tuple[CompiledWorkgraph | None, list[Problem]]:
    """Compile for submission to a backend, or with none only to validate."""
    diagnostics = Diagnostics(submitting=backend is not None)
    sources = Sources(bundle)
    if (document := read(sources, diagnostics)) is None:
        return None, diagnostics.problems
    plain = None
    if document.plain:
        if (plain := rewrite(document, sources, settings, diagnostics)) is None:
            return None, diagnostics.problems
        document = plain.document
    expand_run_process(document)
    compiled = _Compiler(document, plain, sources, settings, diagnostics).workgraph(backend)
    return None if diagnostics.failed else compiled, diagnostics.problems


class _Compiler:
    def __init__(
        self,
        document: Document,
        plain: Rewritten | None,
        sources: Sources,
        settings: Settings,
        diagnostics: Diagnostics,
    ) -> None:
        self._document = document
        self._plain = plain
        self._settings = settings
        self._diagnostics = diagnostics
        self._storage = Storage(settings)
        written = (
            WorkgraphHint(type="Job")
            if document.user_job
            else self._written(WorkgraphHint, document.hint, "dirac:Workgraph")
        )
        self._layers = [settings.defaults, settings.types.get(written.type or "", Defaults())]
        inherited = () if document.user_job else (layer.workgraph for layer in self._layers)
        self._hint = defaults.layered(*inherited, written)
        hints = {name: self._step_hint(step) for name, step in document.steps.items()}
        self._constants = (
            plain.constants if plain else Constants(document, sources, self._storage, diagnostics)
        )
        bodies = Bodies(document, sources, diagnostics)
        self._steps = (
            PlainSteps(plain, settings, diagnostics)
            if plain
            else Steps(bodies, self._constants, settings, diagnostics, user_job=document.user_job)
        )
        self._surveys: dict[str, Survey] = {}
        self._empty: dict[str, Problem] = {}
        self._fed = {
            name: input_.feeder for name, input_ in document.inputs.items() if input_.feeder
        }
        self._feeders = {
            name: self._external_feeder(name, hint) for name, hint in self._fed.items()
        }
        sheets = {
            n: sheet for n, f in self._feeders.items() if (sheet := getattr(f.args, "sheet", None))
        }
        self._graph = (
            PlainGraph(plain, hints)
            if plain
            else Graph(document, self._hint, hints, sheets, diagnostics)
        )

    def workgraph(self, backend: str | None) -> CompiledWorkgraph:
        document, hint = self._document, self._hint
        topology = self._topology()
        compiler = TransformationCompiler(
            topology,
            self._feeders,
            self._steps,
            self._binder,
            self._settings,
            backend,
            self._diagnostics,
        )
        transformations = [
            compiler.compile(topology.nodes[name], hint.output_sandbox) for name in topology.order
        ]
        for transformation in transformations:
            self._check_outputs(topology.nodes[transformation.name], transformation)
        binder = self._binder(document.hint)
        approving = [
            binder.bind(points.ACTIONS[ActionList.APPROVING], a).plugin for a in hint.approving
        ]
        fingerprint = {
            "the document": digest(document.workflow),
            "the inputs": digest(
                [
                    {
                        transformation.name: transformation.definition.constants
                        for transformation in transformations
                    },
                    compiler.versions,
                    *([self._plain.elements] if self._plain else []),
                ]
            ),
            **{files_of_input(name): s.digest for name, s in self._surveys.items() if s.digest},
            **{
                f"the tool of step '{transformation.name}'": transformation.definition.process
                for transformation in transformations
            },
        }
        label = document.workflow.get("label")
        return CompiledWorkgraph(
            name=document.name,
            label=None if label is None else str(label),
            type=hint.type,
            definition=self._definition(transformations, binder),
            approving=approving,
            plugins=binder.versions,
            transformations=transformations,
            processes=self._steps.processes,
            files=list(self._constants.files.values()),
            lfns={lfn: (place.file, place.line) for lfn, place in self._constants.lfns.items()},
            expected={name: s.expected for name, s in self._surveys.items() if s.expected},
            empty=self._empty,
            fingerprint=fingerprint,
        )

    def _definition(
        self, transformations: list[CompiledTransformation], binder: Binder
    ) -> WorkgraphDefinition:
        hint, user_job = self._hint, self._document.user_job
        scouts = bool(hint.approving) and any(
            transformation.definition.held is None for transformation in transformations
        )
        if hint.approving and not scouts:
            message = "every transformation is held back, so nothing is scouted and `approving` never runs."
            self._diagnostics.warning("nothing-to-scout", message, self._document.hint.place)
        active = {h.name: h for h in (hint.target and defaults.TARGET_HOOK, hint.hooks.Active) if h}
        scouting_hook = hint.hooks.ScoutingToApproving or defaults.SCOUTING_HOOK
        of_job = {
            name: [f"{transformation.name}/{name}"]
            for transformation in transformations
            for name in transformation.definition.outputs
        }
        return WorkgraphDefinition(
            outputs=of_job if user_job else self._graph.outputs,
            target=hint.target,
            scouts=scouts,
            scouting_hook=binder.bind(points.SCOUTING_HOOK, scouting_hook).plugin,
            active_hooks=[binder.bind(points.WORKGRAPH_HOOK, h).plugin for h in active.values()],
            user_job=user_job,
            array_outputs=self._plain.array_outputs if self._plain else None,
            secondary_patterns=sorted(self._steps.secondary_patterns),
        )

    def _topology(self) -> Topology:
        follows = {
            name: str(f.plugin.args["of"])
            for name, f in self._feeders.items()
            if "of" in f.plugin.args
        }
        for name, followed in list(follows.items()):
            if followed not in self._fed.keys() - {name}:
                message = f"`of` must name another fed input. {suggest(followed, self._fed.keys() - {name})}"
                self._diagnostics.error("unknown-source", message, self._fed[name].place)
                del follows[name]
        for name in self._fed.keys() - self._graph.used - set(follows.values()):
            message = f"nothing takes the fed input '{name}'. Connect it, or remove it."
            self._diagnostics.error(
                "unused-feeder", message, self._document.inputs[name].node.place
            )
        nodes = self._graph.nodes
        taken = {source for node in nodes.values() for source in node.takes}
        follows = {name: followed for name, followed in follows.items() if name in taken}
        return Topology(
            nodes,
            {name: hint.place for name, hint in self._fed.items()},
            follows,
            self._diagnostics,
        )

    def _check_outputs(self, node: Node, transformation: CompiledTransformation) -> None:
        if node.step is None or self._document.user_job:
            return
        for name, place in node.step.outputs.items():
            registered = name in transformation.definition.outputs
            used = f"{node.name}/{name}" in self._graph.used
            if registered and not used:
                message = (
                    f"nothing takes '{node.name}/{name}'. Deliver it, or remove it from `out`."
                )
                self._diagnostics.error("orphan-output", message, place)
            elif used and not registered:
                message = f"'{name}' is a sandbox file or a status report, so nothing can take it."
                self._diagnostics.error("type-mismatch", message, place)

    def _written(self, model: type[defaults.Hint], hint: Hint, of: str) -> defaults.Hint:
        """Return a hint without its invalid fields, so that the rest can still be checked."""
        if valid := self._diagnostics.validate(model, hint.value, hint.place, of):
            return valid
        quiet = Diagnostics(submitting=False)
        fields = hint.value.items() if isinstance(hint.value, Map) else ()
        return model.model_validate(
            {k: v for k, v in fields if quiet.validate(model, {k: v}, hint.place, of)}
        )

    def _step_hint(self, step: Step) -> TransformationHint:
        written = TransformationHint()
        if step.hint is None:
            message = f"step '{step.name}' needs `hints: {{dirac:Transformation: {{}}}}`."
            self._diagnostics.error("bare-step", message, step.node.place)
        elif not self._document.user_job:
            written = self._written(TransformationHint, step.hint, "dirac:Transformation")
        elif self._diagnostics.validate(JobHint, step.hint.value, step.hint.place, "dirac:Job"):
            written = TransformationHint.model_validate(
                step.hint.value | {"packer": defaults.PACKER}
            )
        return defaults.layered(*(layer.transformation for layer in self._layers), written)

    def _binder(self, hint: Hint) -> Binder:
        return Binder(
            self._diagnostics, posixpath.dirname(self._document.path), hint.value, hint.place
        )

    def _external_feeder(self, name: str, hint: Hint) -> Bound:
        plugin = self._diagnostics.validate(Plugin, hint.value, hint.place, "dirac:Feeder")
        if plugin is None:
            return Bound(defaults.ONCE)
        bound = self._binder(hint).bind(points.FEEDER, plugin)
        try:
            self._surveys[name] = found = survey(bound.args, self._storage)
        except (BadRequest, Unavailable) as error:
            self._diagnostics.error_on_submission("no-input", str(error), hint.place)
            return bound
        if found.empty and self._diagnostics.submitting:
            file, line = hint.place.file, hint.place.line
            self._empty[name] = Problem(rule="no-input", message=found.empty, file=file, line=line)
        elif found.empty:
            self._diagnostics.warning("no-input", found.empty, hint.place)
        return bound
