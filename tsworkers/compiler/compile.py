"""The compiler's entry point."""

import math
import posixpath
from typing import Any

from tsworkers.compiler import defaults
from tsworkers.compiler.bindings import Binder, Bound
from tsworkers.compiler.bundling import Sources
from tsworkers.compiler.constants import Constants
from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.document import Document, Hint, Step, read
from tsworkers.compiler.graph import Graph
from tsworkers.compiler.interface import Interface
from tsworkers.compiler.parsing import Map
from tsworkers.compiler.processes import Bodies, Body, digest
from tsworkers.compiler.runnable import check_runnable
from tsworkers.model.definition import (
    Bundle,
    CompiledMember,
    CompiledWorkgraph,
    MemberDefinition,
    Process,
    WorkgraphDefinition,
    shared_stream,
)
from tsworkers.model.errors import BadRequest, Problem, suggest
from tsworkers.model.hints import Defaults, Plugin, Requirements, TransformationHint, WorkgraphHint
from tsworkers.model.statuses import ActionList, Pauser
from tsworkers.plugins import points
from tsworkers.settings import HOST, Settings
from tsworkers.storage import Storage

_HELD = {"Stopped": Pauser.APPROVAL, "Paused": Pauser.DOCUMENT}


def compile_bundle(
    bundle: Bundle, settings: Settings, *, backend: str | None = None
) -> tuple[CompiledWorkgraph | None, list[Problem]]:
    """Compile for submission to a backend, or with none only to validate."""
    diagnostics = Diagnostics(submitting=backend is not None)
    sources = Sources(bundle)
    if (document := read(sources, diagnostics)) is None:
        return None, diagnostics.problems
    compiled = _Compiler(document, sources, settings, backend, diagnostics).workgraph()
    return None if diagnostics.failed else compiled, diagnostics.problems


class _Compiler:
    def __init__(
        self,
        document: Document,
        sources: Sources,
        settings: Settings,
        backend: str | None,
        diagnostics: Diagnostics,
    ) -> None:
        self._document = document
        self._settings = settings
        self._backend = backend
        self._diagnostics = diagnostics
        self._storage = Storage(settings)
        written = self._written(WorkgraphHint, document.hint, "dirac:Workgraph")
        self._layers = [settings.defaults, settings.types.get(written.type or "", Defaults())]
        self._hint = defaults.layered(*(layer.workgraph for layer in self._layers), written)
        self._hints = {name: self._step_hint(step) for name, step in document.steps.items()}
        self._graph = Graph(document, self._hint, self._hints, diagnostics)
        self._constants = Constants(document, sources, self._storage, diagnostics)
        self._bodies = Bodies(document, sources, diagnostics)
        self._processes: dict[str, Process] = {}
        self._fingerprint = {"the document": digest(document.workflow)}
        self._feeders = {
            name: self._external_feeder(name, input_.feeder)
            for name, input_ in document.inputs.items()
            if input_.feeder
        }

    def workgraph(self) -> CompiledWorkgraph:
        document, hint = self._document, self._hint
        members = {name: self._member(step) for name, step in document.steps.items()}
        order = self._graph.upstream_first({name: m.producers for name, m in members.items()})
        binder = self._binder(document.hint)
        approving = [
            binder.bind(points.ACTIONS[ActionList.APPROVING], a).plugin for a in hint.approving
        ]
        active = {h.name: h for h in (hint.target and defaults.TARGET_HOOK, hint.hooks.Active) if h}
        scouting_hook = hint.hooks.ScoutingToApproving or defaults.SCOUTING_HOOK
        definition = WorkgraphDefinition(
            outputs=self._graph.outputs,
            target=hint.target,
            scouts=bool(approving) and any(m.definition.held is None for m in members.values()),
            scouting_hook=binder.bind(points.SCOUTING_HOOK, scouting_hook).plugin,
            active_hooks=[binder.bind(points.WORKGRAPH_HOOK, h).plugin for h in active.values()],
        )
        if approving and not definition.scouts:
            message = "every step is held back, so nothing is scouted and `approving` never runs."
            self._diagnostics.warning("nothing-to-scout", message, document.hint.place)
        constants = {name: member.definition.constants for name, member in members.items()}
        self._fingerprint["the inputs"] = digest([constants, self._constants.versions])
        label = document.workflow.get("label")
        return CompiledWorkgraph(
            name=document.name,
            label=None if label is None else str(label),
            type=hint.type,
            definition=definition,
            approving=approving,
            plugins=binder.versions,
            members=[members[name] for name in order],
            processes=self._processes,
            fingerprint=self._fingerprint,
        )

    def _written(self, model: type[defaults.Hint], hint: Hint, of: str) -> defaults.Hint:
        """A hint without its faulty fields, so that the rest is still checked."""
        if valid := self._diagnostics.validate(model, hint.value, hint.place, of):
            return valid
        quiet = Diagnostics(submitting=False)
        fields = hint.value.items() if isinstance(hint.value, Map) else ()
        sound = {k: v for k, v in fields if quiet.validate(model, {k: v}, hint.place, of)}
        return model.model_validate(sound)

    def _step_hint(self, step: Step) -> TransformationHint:
        written = TransformationHint()
        if step.hint:
            written = self._written(TransformationHint, step.hint, "dirac:Transformation")
        else:
            message = f"step '{step.name}' needs `hints: {{dirac:Transformation: {{}}}}`."
            self._diagnostics.error("bare-step", message, step.node.place)
        return defaults.layered(*(layer.transformation for layer in self._layers), written)

    def _binder(self, hint: Hint) -> Binder:
        directory = posixpath.dirname(self._document.path)
        return Binder(self._diagnostics, directory, hint.value, hint.place)

    def _external_feeder(self, name: str, hint: Hint) -> Bound:
        plugin = self._diagnostics.validate(Plugin, hint.value, hint.place, "dirac:Feeder")
        if plugin is None:
            return Bound(defaults.ONCE)
        bound = self._binder(hint).bind(points.FEEDER, plugin)
        if survey := getattr(bound.args, "survey", None):
            try:
                self._fingerprint[f"the files of input '{name}'"] = survey(self._storage)
            except BadRequest as error:
                self._diagnostics.error_on_submission("no-input", str(error), hint.place)
        return bound

    def _takers(self, workgraph_input: str) -> list[str]:
        """The steps that an input drives. The first, which is held back least, evaluates it."""
        takers = [
            n for n, wiring in self._graph.wiring.items() if workgraph_input in wiring.sources
        ]
        lateness = {"Stopped": 1, "Paused": 2}
        return sorted(
            takers, key=lambda name: lateness.get(self._hints[name].initial_state or "", 0)
        )

    def _member(self, step: Step) -> CompiledMember:
        hint, wiring = self._hints[step.name], self._graph.wiring[step.name]
        binder = self._binder(step.hint or Hint(None, step.node.place))
        sources = wiring.sources
        workgraph_input = next((s for s in sources if s in self._feeders), None)
        takers = self._takers(workgraph_input) if workgraph_input else []
        external = takers[:1] == [step.name]
        if workgraph_input and external:
            feeder, sources = self._feeders[workgraph_input], []
            if feeder.loaded:
                binder.versions[str(feeder.loaded)] = feeder.loaded.version
        else:
            if workgraph_input:
                sources = [f"{takers[0]}/{shared_stream(workgraph_input)}"]
            edge = Plugin(name="Edge", args={"sources": sources})
            feeder = binder.bind(points.FEEDER, edge if sources else defaults.ONCE)

        packer = binder.bind(points.PACKER, hint.packer or defaults.PACKER)
        body = self._bodies.of(step)
        constants, outputs = self._fit(step, body, packer) if body else ({}, list(step.outputs))
        for name in outputs:
            if f"{step.name}/{name}" not in self._graph.used:
                message = (
                    f"nothing takes '{step.name}/{name}'. Deliver it, or remove it from `out`."
                )
                self._diagnostics.error("orphan-output", message, step.outputs[name])
        failure_hook = hint.hooks.HandleFailedInput or defaults.FAILURE_HOOK
        active_hook = (
            hint.hooks.Active and binder.bind(points.MEMBER_HOOK, hint.hooks.Active).plugin
        )
        return CompiledMember(
            name=step.name,
            definition=MemberDefinition(
                process=body.hash if body else "",
                driving_input=wiring.driving_input,
                constants=constants,
                outputs=outputs,
                sandbox=self._sandbox(step, [*self._hint.output_sandbox, *hint.output_sandbox]),
                workgraph_input=workgraph_input,
                external=external,
                shares=external and len(takers) > 1,
                counts=bool(feeder.loaded and "input_overview" in feeder.loaded.parameters),
                held=_HELD.get(hint.initial_state or ""),
                packer=packer.plugin,
                failure_hook=binder.bind(points.FAILURE_HOOK, failure_hook).plugin,
                active_hook=active_hook,
            ),
            feeder=feeder.plugin,
            requirements=self._requirements(step, hint.requirements_template, body),
            actions={
                list_: [
                    binder.bind(points.ACTIONS[list_], action).plugin
                    for action in defaults.action_list(list_, listed)
                ]
                for list_, listed in ((ActionList(name), listed) for name, listed in hint.actions)
            },
            producers=list(dict.fromkeys(s.partition("/")[0] for s in sources if "/" in s)),
            plugins=binder.versions,
        )

    def _fit(self, step: Step, body: Body, packer: Bound) -> tuple[dict[str, Any], list[str]]:
        """Check a step against its process. Returns its constants and its registered outputs."""
        self._processes[body.hash] = body.process
        self._fingerprint[f"the tool of step '{step.name}'"] = body.hash
        if self._backend != "simulated":
            here = self._settings.local and self._backend in ("workers", None)
            path = self._settings.workers.path if here else None
            check_runnable(body.loaded, path, self._diagnostics, step.node.places["run"])
        wiring = self._graph.wiring[step.name]
        interface = Interface(step, body.loaded, self._diagnostics)
        interface.check_driving_input(wiring, getattr(packer.args, "max_inputs", None))
        outputs = interface.outputs()
        for name in step.outputs.keys() - outputs:
            if f"{step.name}/{name}" in self._graph.used:
                message = f"'{name}' is a sandbox file or a status report, so nothing can take it."
                self._diagnostics.error("type-mismatch", message, step.outputs[name])
        return interface.constants(wiring, self._constants), outputs

    def _sandbox(self, step: Step, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            parts = pattern.split("/")
            if (
                not parts[0]
                or pattern == "."
                or ".." in parts
                or any("**" in p != "**" for p in parts)
            ):
                message = f"'{pattern}' must be a pattern within the job's folder, such as '*.log'."
                self._diagnostics.error("bad-value", message, step.node.place)
        return patterns

    def _requirements(self, step: Step, template: Requirements, body: Body | None) -> Requirements:
        storage = template.output_storage or self._settings.output_storage
        if self._backend != "simulated" and storage not in self._settings.storage:
            known = self._settings.storage.keys() - {HOST}
            message = f"no storage element '{storage}' is configured. {suggest(storage, known)}"
            self._diagnostics.error_on_submission("unknown-storage", message, step.node.place)
        resources = body.loaded.requirement("ResourceRequirement") if body else {}
        values: dict[str, Any] = {"output_storage": storage}
        for ours, cwl in (("cores", "cores"), ("memory_mb", "ram")):
            asked = resources.get(f"{cwl}Min", resources.get(f"{cwl}Max"))
            if getattr(template, ours) is None and isinstance(asked, int | float):
                values[ours] = min(max(math.ceil(asked), 1), 2**20 if ours == "cores" else 2**30)
        return template.model_copy(update=values)
