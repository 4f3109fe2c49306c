"""`revise`: a revision from a workgraph's stored document, and its feeders' arguments as they last stood."""

from tsworkers.compiler.surveys import survey
from tsworkers.db import actions, catalogue, locks, pins, streams, workgraphs
from tsworkers.db.pins import Pin
from tsworkers.engine.work import Work
from tsworkers.model.definition import CompiledTransformation, CompiledWorkgraph, files_of_input
from tsworkers.model.entities import Transformation, Transformations
from tsworkers.model.errors import BadRequest, Problem, Refused
from tsworkers.model.hints import Plugin
from tsworkers.model.identity import Json
from tsworkers.model.reports import Plan, Submitted
from tsworkers.model.requests import Revise
from tsworkers.model.statuses import ActionList
from tsworkers.operations import creation, pinning
from tsworkers.operations.drafts import Draft, follow_edges
from tsworkers.operations.references import find_workgraph, pick_feeder
from tsworkers.operations.succession import revision_of
from tsworkers.operations.workgraph_commands import checked_args
from tsworkers.plugins import ReadsStreams, registry
from tsworkers.storage.versions import stored_constants


def revise(work: Work, reference: str, request: Revise) -> Submitted:
    draft = _draft(work, reference, request)
    versions = creation.prepare(work, draft)
    _note_changed_constants(work, draft, versions.constants)
    with work.batch(creation.NO_WORKGRAPH) as batch:
        locks.origin(batch.db, draft.origin)
        return creation.launch(batch, draft, versions, request)


def plan(work: Work, reference: str, request: Revise) -> Plan:
    """What `revise` would do. Nothing is changed."""
    return creation.rehearse(work, _draft(work, reference, request))


def _note_changed_constants(work: Work, draft: Draft, constants: list[Pin]) -> None:
    """The stored fingerprint is of the earlier constants. `run` must not resume if they are put back."""
    assert draft.revision
    earlier = find_workgraph(work.db, draft.revision.of)
    before = pins.latest(work.db, earlier.key, (pin.lfn for pin in constants))
    for pin in constants:
        if (old := before.get(pin.lfn)) is None or (old.size, old.stamp) != (pin.size, pin.stamp):
            draft.compiled.fingerprint["the inputs"] = "as `revise` found them"


def _draft(work: Work, reference: str, request: Revise) -> Draft:
    workgraph = find_workgraph(work.db, reference)
    if workgraph.definition.user_job:
        raise Refused(f"{workgraph.short_id} is a job, which cannot be revised. Submit it again.")
    work.db.allow_idling()
    transformations = workgraphs.transformations(work.db, workgraph.key)
    changes = {
        pick_feeder(transformations, name).id: args for name, args in request.arguments.items()
    }
    own = {transformation.id for transformation in transformations}
    draft = Draft(
        compiled=_stored(work, transformations, changes),
        owner=workgraph.owner,
        origin=workgraph.origin,
        inputs_file=workgraph.inputs_file,
        backend=workgraph.backend,
        slots=workgraph.slots,
        simulation=workgraph.simulation,
        line=workgraph.line,
        changes=[
            f"{name}.{key} is set to {value!r}"
            for name, args in request.arguments.items()
            for key, value in args.items()
        ],
        # Those that an `Edge` follows have a `:`, and are looked up again.
        borrowed={
            path: row
            for path, row in streams.of_workgraph(work.db, workgraph.key).items()
            if row.transformation_id not in own and ":" not in path
        },
    )
    follow_edges(work.db, draft)
    _survey_again(work, draft)
    draft.revision = revision_of(work, request, draft, workgraph, None)
    return draft


def _stored(
    work: Work, transformations: Transformations, changes: dict[int, Json]
) -> CompiledWorkgraph:
    """The workgraph as it was compiled, with its constants' files as they are now."""
    workgraph = transformations[0].workgraph
    lists: dict[str | None, dict[ActionList, list[Plugin]]] = {}
    for row in actions.of_workgraph(work.db, workgraph.key):
        plugins = lists.setdefault(row.transformation, {}).setdefault(row.list, [])
        plugins.append(Plugin(name=row.name, args=row.args))
    constants = stored_constants([each.definition.constants for each in transformations])
    files = catalogue.by_lfn(work.db, (constant.lfn for constant in constants))
    present = {lfn: pinning.as_it_is_now(work, file) for lfn, file in files.items()}
    return CompiledWorkgraph(
        name=workgraph.name,
        label=workgraph.label,
        type=workgraph.type,
        definition=workgraph.definition,
        approving=lists.get(None, {}).get(ActionList.APPROVING, []),
        plugins=workgraph.plugins,
        transformations=[
            CompiledTransformation(
                name=each.name,
                definition=each.definition,
                feeder=_feeder(work, each, changes.get(each.id)),
                requirements=each.requirements,
                actions=lists.get(each.name, {}),
                producers=workgraphs.waits_of(work.db, each.id),
                plugins=each.plugins,
            )
            for each in transformations
        ],
        processes={},
        files=list(filter(None, present.values())),
        lfns={lfn: (workgraph.origin, 1) for lfn, found in present.items() if not found},
        expected={},
        fingerprint=dict(workgraph.fingerprint),
    )


def _feeder(work: Work, transformation: Transformation, changes: Json | None) -> Plugin:
    name, args = transformation.feeder.name, transformation.feeder.args
    if changes:
        parsed = checked_args(work, transformation, changes)
        args = parsed.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if transformation.definition.evaluates and registry.declares("feeder", name, ReadsStreams):
        args = {key: value for key, value in args.items() if key != "sources"}
    return Plugin(name=name, args=args)


def _survey_again(work: Work, draft: Draft) -> None:
    compiled = draft.compiled
    for transformation in compiled.transformations:
        if not (
            transformation.definition.evaluates
            and (name := transformation.definition.workgraph_input)
        ):
            continue
        args = registry.load("feeder", transformation.feeder.name).parse(transformation.feeder.args)
        try:
            found = survey(args, work.runtime.storage)
        except BadRequest as error:
            raise BadRequest(f"The feeder of '{name}' cannot list its files: {error}") from None
        compiled.expected[name] = found.expected or []
        if found.digest:
            compiled.fingerprint[files_of_input(name)] = found.digest
        if found.empty:
            compiled.empty[name] = Problem(
                rule="no-input", message=found.empty, file=draft.origin, line=1
            )
