"""One method for each route. `workgraph` is an id, a unique part of one, or the CWL id."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel

from tsworkers.client.transport import Transport, route
from tsworkers.model import reports, requests
from tsworkers.model.access import Caller, IssuedToken, Token, TokenRequest
from tsworkers.model.definition import Bundle
from tsworkers.model.health import Diagnosis
from tsworkers.model.identity import Json
from tsworkers.model.jobs import Rerun
from tsworkers.model.paging import PAGE
from tsworkers.model.queries import Conditions
from tsworkers.model.reports import Changed
from tsworkers.model.requests import Selection
from tsworkers.model.statuses import ParcelStatus

Row = TypeVar("Row", bound=BaseModel)
EVERY = Selection()


class Client:
    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        """Connect to `server`, a URL or `unix:PATH`. The default is TSWORKERS_SERVER, or local mode."""
        self._transport = Transport(server, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()

    @property
    def remote(self) -> bool:
        """Whether the server may be unable to see this machine's files."""
        return not self._transport.server.startswith("unix:")

    # Author

    def submit(
        self, document: str | Path | Bundle, inputs: str | Path | None = None, **options: Any
    ) -> reports.Submitted:
        """`options` are the fields of `Submission`, such as `start`, `backend` and `from_workgraph`."""
        submission = self._submission(document, inputs, options)
        return reports.Submitted.model_validate(
            self._transport.call("POST", route("workgraphs"), submission)
        )

    def plan(
        self, document: str | Path | Bundle, inputs: str | Path | None = None, **options: Any
    ) -> reports.Plan:
        """What `submit` would take over and run. Nothing is changed."""
        submission = self._submission(document, inputs, options)
        return reports.Plan.model_validate(self._transport.call("POST", route("plans"), submission))

    def revise(self, workgraph: str, **options: Any) -> reports.Submitted:
        """`options` are the fields of `Revise`, such as `start`, `arguments` and `redo`."""
        path = route("workgraphs", workgraph, "revisions")
        return reports.Submitted.model_validate(self._transport.call("POST", path, options))

    def plan_revision(self, workgraph: str, **options: Any) -> reports.Plan:
        """What `revise` would take over and run. Nothing is changed."""
        path = route("workgraphs", workgraph, "plans")
        return reports.Plan.model_validate(self._transport.call("POST", path, options))

    def _submission(
        self, document: str | Path | Bundle, inputs: str | Path | None, options: Json
    ) -> Json:
        from tsworkers.compiler.bundling import gather  # noqa: PLC0415  # only submitting needs YAML

        if not isinstance(document, Bundle):
            document = gather(Path(document), Path(inputs) if inputs else None, attach=self.remote)
        given = {name: value for name, value in options.items() if value is not None}
        return {"bundle": document, **given}

    # Read

    def workgraphs(self) -> Iterator[reports.WorkgraphSummary]:
        """List the workgraphs, newest first."""
        return self._pages(reports.WorkgraphSummary, "GET", route("workgraphs"), cursor="before")

    def status(self, workgraph: str, *, unambiguous: bool = False) -> reports.WorkgraphReport:
        return self._get(
            reports.WorkgraphReport, route("workgraphs", workgraph), unambiguous=unambiguous
        )

    def why(self, workgraph: str) -> reports.Why:
        return self._get(reports.Why, route("workgraphs", workgraph, "why"))

    def audit(self, workgraph: str, *, quick: bool = False) -> reports.Audit:
        return self._get(reports.Audit, route("workgraphs", workgraph, "audit"), quick=quick)

    def log(self, workgraph: str) -> Iterator[reports.LogEntry]:
        return self._pages(reports.LogEntry, "GET", route("workgraphs", workgraph, "log"))

    def actions(self, workgraph: str) -> list[reports.ActionReport]:
        rows = self._transport.call("GET", route("workgraphs", workgraph, "actions"))
        return list(map(reports.ActionReport.model_validate, rows))

    def inputs(
        self, workgraph: str, step: str, selection: Selection = EVERY
    ) -> Iterator[reports.InputReport]:
        return self._pages(
            reports.InputReport, "POST", _step(workgraph, step, "inputs", "search"), selection
        )

    def parcels(
        self, workgraph: str, step: str | None = None, status: ParcelStatus | None = None
    ) -> Iterator[reports.ParcelReport]:
        path = route("workgraphs", workgraph, "parcels")
        return self._pages(reports.ParcelReport, "GET", path, step=step, status=status)

    def parcel(self, parcel_id: int) -> reports.ParcelDetail:
        return self._get(reports.ParcelDetail, route("parcels", parcel_id))

    def parcel_file(self, parcel_id: int, name: str = "job.log") -> Iterator[bytes]:
        return self._download(route("parcels", parcel_id, "files", name))

    def outputs(self, workgraph: str, output: str) -> Iterator[reports.FileReport]:
        return self._pages(
            reports.FileReport, "GET", route("workgraphs", workgraph, "outputs", output)
        )

    def file_content(
        self, file_id: int, *, verify: bool = False, part: str = ""
    ) -> Iterator[bytes]:
        """Stream a file's bytes. With `verify`, the server first reads the replicas to find an intact one."""
        return self._download(route("files", file_id, "content"), verify=verify, part=part)

    def file_parts(self, file_id: int) -> list[reports.FolderPart]:
        """What a Directory holds. Its LFN ends in `/`."""
        rows = self._transport.call("GET", route("files", file_id, "parts"))
        return list(map(reports.FolderPart.model_validate, rows))

    def job(self, job: str) -> reports.JobReport:
        return self._get(reports.JobReport, route("jobs", job))

    def parcel_job(self, parcel_id: int) -> Rerun:
        return Rerun.model_validate(self._transport.call("GET", route("parcels", parcel_id, "job")))

    # The catalogue

    def add_files(self, new: requests.NewFiles) -> Changed:
        return self._change(route("files"), new)

    def withdraw_files(self, request: requests.Withdrawal) -> Changed:
        return self._change(route("files", "withdraw"), request)

    def restore_files(self, request: requests.Withdrawal) -> Changed:
        return self._change(route("files", "restore"), request)

    def files(
        self, metadata: Json | None = None, prefix: str = ""
    ) -> Iterator[reports.CataloguedFile]:
        conditions = Conditions.equal_to(metadata or {})
        return self._pages(
            reports.CataloguedFile,
            "POST",
            route("files", "search"),
            conditions,
            key="lfn",
            prefix=prefix,
        )

    def file(self, lfn: str) -> reports.CataloguedFile:
        return self._get(reports.CataloguedFile, route("files"), lfn=lfn)

    def lineage(self, lfn: str) -> reports.Lineage:
        return self._get(reports.Lineage, route("lineage"), lfn=lfn)

    # Steer

    def steer(self, workgraph: str, command: requests.WorkgraphCommand | str) -> Changed:
        """Send a command that takes no argument, such as `drain`."""
        return self._change(route("workgraphs", workgraph, command))

    def extend_scout(self, workgraph: str, sample: float | None = None) -> Changed:
        return self._change(route("workgraphs", workgraph, "extend-scout"), {"sample": sample})

    def pause(self, workgraph: str, step: str | None = None) -> Changed:
        """Pause one transformation, or all."""
        return self._change(_step(workgraph, step, "pause"))

    def resume(self, workgraph: str, step: str | None = None) -> Changed:
        return self._change(_step(workgraph, step, "resume"))

    def delete(self, workgraph: str) -> Changed:
        return self._change(route("workgraphs", workgraph), method="DELETE")

    def flush(self, workgraph: str, step: str, where: Json | None = None) -> Changed:
        return self._change(_step(workgraph, step, "flush"), {"where": where or {}})

    def change_feeder(
        self,
        workgraph: str,
        workgraph_input: str,
        change: Literal["set", "enable", "disable", "rewind"],
        args: Json | None = None,
        remove: Sequence[str] = (),
    ) -> Changed:
        path = route("workgraphs", workgraph, "feeders", workgraph_input)
        return self._change(path, {"change": change, "args": args or {}, "remove": remove})

    def set_requirements(self, workgraph: str, step: str, changes: Json) -> Changed:
        return self._change(_step(workgraph, step, "requirements"), changes, method="PATCH")

    # Mend

    def add_inputs(self, workgraph: str, step: str, inputs: Sequence[requests.NewInput]) -> Changed:
        return self._change(_step(workgraph, step, "inputs"), {"inputs": inputs})

    def reset_inputs(
        self, workgraph: str, step: str, selection: Selection = EVERY, *, dry_run: bool = False
    ) -> reports.ChangedInputs:
        return self._change_inputs(_step(workgraph, step, "inputs", "reset"), selection, dry_run)

    def write_off_inputs(
        self, workgraph: str, step: str, selection: Selection = EVERY, *, dry_run: bool = False
    ) -> reports.ChangedInputs:
        return self._change_inputs(
            _step(workgraph, step, "inputs", "write-off"), selection, dry_run
        )

    def cancel_parcel(self, parcel_id: int) -> Changed:
        return self._change(route("parcels", parcel_id, "cancel"))

    def fail_parcel(self, parcel_id: int) -> Changed:
        return self._change(route("parcels", parcel_id, "fail"))

    def mend_action(
        self,
        workgraph: str,
        verb: Literal["force", "rerun"],
        step: str | None = None,
        action: str | None = None,
    ) -> Changed:
        return self._change(
            route("workgraphs", workgraph, "actions", verb), {"member": step, "action": action}
        )

    def recover(self) -> Changed:
        return self._change(route("recover"))

    # Administer

    def me(self) -> Caller:
        return self._get(Caller, route("me"))

    def doctor(self) -> Diagnosis:
        return self._get(Diagnosis, route("doctor"))

    def create_token(self, request: TokenRequest) -> IssuedToken:
        return IssuedToken.model_validate(self._transport.call("POST", route("tokens"), request))

    def tokens(self, after: int = 0) -> Iterator[Token]:
        return self._pages(Token, "GET", route("tokens"), after=after)

    def revoke_token(self, token_id: int) -> Changed:
        return self._change(route("tokens", token_id), method="DELETE")

    def _get(self, model: type[Row], path: str, **query: Any) -> Row:
        return model.model_validate(self._transport.call("GET", path, **query))

    def _change(
        self, path: str, body: object = None, method: str = "POST", **query: Any
    ) -> Changed:
        return Changed.model_validate(self._transport.call(method, path, body, **query))

    def _change_inputs(
        self, path: str, selection: Selection, dry_run: bool
    ) -> reports.ChangedInputs:
        answer = self._transport.call("POST", path, selection, dry_run=dry_run)
        return reports.ChangedInputs.model_validate(answer)

    def _pages(
        self,
        model: type[Row],
        method: str,
        path: str,
        body: object = None,
        cursor: str = "after",
        key: str = "id",
        **query: Any,
    ) -> Iterator[Row]:
        while True:
            rows = self._transport.call(method, path, body, limit=PAGE, **query)
            yield from map(model.model_validate, rows)
            if len(rows) < PAGE:
                return
            query[cursor] = rows[-1][key]

    def _download(self, path: str, **query: Any) -> Iterator[bytes]:
        with self._transport.stream("GET", path, **query) as response:
            yield from response.iter_bytes()


def _step(workgraph: str, step: str | None, *rest: str) -> str:
    return route("workgraphs", workgraph, *(() if step is None else ("steps", step)), *rest)
