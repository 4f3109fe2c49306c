"""Copying a workgraph's outputs into a folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tsworkers import outdir
from tsworkers.checksums import Corrupt, blocks_of
from tsworkers.client.client import Client
from tsworkers.client.output_object import PlainOutput
from tsworkers.model.errors import NotFound, Refused
from tsworkers.model.identity import Json, short_id
from tsworkers.model.reports import CataloguedFile, FileReport, ParcelDetail, WorkgraphReport
from tsworkers.model.statuses import COMPLETED_STATUSES
from tsworkers.model.wording import plural
from tsworkers.outdir import InTheWay, Outdir

# Says which workgraph each folder was filled from.
LEDGER = ".tsworkers-outputs.json"
# Where a plain workflow's output object is written.
OUTPUT_OBJECT = "outputs.json"
FAULTS_SHOWN = 20


@dataclass
class Delivery:
    copied: int = 0
    present: int = 0
    set_aside: list[Path] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    in_the_way: list[str] = field(default_factory=list)
    # A plain workflow's output object.
    outputs: Json = field(default_factory=dict)

    @contextmanager
    def going_on_without(self, name: str) -> Iterator[None]:
        """Record an error in delivering one file, and continue with the others."""
        try:
            yield
        except InTheWay as error:
            self.in_the_way.append(str(error))
        except (NotFound, Corrupt) as error:
            self.lost.append(f"{name}: {error}")

    def require_whole(self, workgraph_id: str) -> None:
        if not (self.lost or self.in_the_way):
            return
        missed, short = len(self.lost) + len(self.in_the_way), short_id(workgraph_id)
        lines = [
            f"Delivered {plural(self.copied + self.present, 'file')}, but not {missed:,} more."
        ]
        for faults, remedy in (
            (self.lost, f"Lost or damaged; `tsworkers audit {short}` lists all damage:"),
            (self.in_the_way, "Not replaced; move these away, or name another --outdir:"),
        ):
            lines += [remedy, *(f"  {fault}" for fault in faults[:FAULTS_SHOWN])] if faults else []
        raise Refused("\n".join(lines))


def deliver(
    client: Client,
    report: WorkgraphReport,
    folder: Path,
    *,
    shared_disk: bool = False,
    sandbox_of: ParcelDetail | None = None,
    write_object: bool = True,
) -> Delivery:
    """Put each output's files under `folder/<output>/`, adding only what is missing.

    A plain workflow's output object goes into `folder` too, with `write_object`.
    If some cannot be delivered, it delivers the rest and then raises Refused.
    """
    delivery = Delivery()
    try:
        with outdir.opened(folder) as target:
            aside, own_line = _set_aside_earlier_results(client, report, target)
            plain = {
                output: PlainOutput(client.outputs(report.id, output))
                for output in (() if report.array_outputs is None else report.outputs)
            }
            for output in report.outputs:
                files = plain[output].files if plain else client.outputs(report.id, output)
                if files:
                    with delivery.going_on_without(output):
                        target.make_folder(output)
                for file in files:
                    name = f"{output}/{file.name}"
                    with delivery.going_on_without(f"{name} ({file.lfn})"):
                        if file.lfn.endswith("/"):
                            _copy_folder(client, file.id, target, name, delivery)
                        elif target.holds(name, file.size, file.checksum) or (
                            output in own_line and target.bring_back(output, name, file.checksum)
                        ):
                            delivery.present += 1
                        else:
                            _copy(client, file, target, name, shared_disk=shared_disk)
                            delivery.copied += 1
            if report.array_outputs is not None and report.status in COMPLETED_STATUSES:
                delivery.require_whole(report.id)
                delivery.outputs = {
                    name: output.value(
                        client, folder.resolve() / name, array=name in report.array_outputs
                    )
                    for name, output in plain.items()
                }
                if write_object:
                    text = json.dumps(delivery.outputs, indent=2) + "\n"
                    with delivery.going_on_without(OUTPUT_OBJECT):
                        target.write(OUTPUT_OBJECT, [text.encode()], None, executable=False)
            delivery.set_aside = [path for path in aside if path.exists()]
            if sandbox_of:
                _copy_sandbox(client, sandbox_of, target, sandbox_folder(report.id), delivery)
    except OSError as error:
        raise Refused(
            f"Cannot write into {folder}: {error}. "
            f"`tsworkers outputs {report.short_id} --outdir FOLDER` tries again."
        ) from error
    delivery.require_whole(report.id)
    return delivery


def sandbox_folder(job_id: str) -> str:
    return f"sandbox-{short_id(job_id)}"


def download(client: Client, file: CataloguedFile, target: Path) -> Path:
    target = target / PurePosixPath(file.lfn).name if target.is_dir() else target
    if os.path.lexists(target):
        raise Refused(f"{target} exists. Name another file.")
    if file.lfn.endswith("/"):
        with outdir.opened(target) as folder:
            _copy_folder(client, file.id, folder, ".", Delivery())
        (target / outdir.JOURNAL).unlink()
        return target
    partial = target.with_name(f".tsworkers-partial.{os.getpid()}")
    try:
        content = client.file_content(file.id)
        outdir.write_checked(partial, content, file.checksum, executable=file.executable)
        partial.replace(target)
    except Corrupt as error:
        raise Refused(f"{file.lfn} is damaged: {error}.") from None
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)
    return target


def _copy(
    client: Client, file: FileReport, target: Outdir, name: str, *, shared_disk: bool
) -> None:
    """Copy a file from its first replica, or if that fails, from one that the server has verified."""
    target.require_free(name)
    on_disk = shared_disk and file.url and file.url.startswith("file://")
    local = Path(unquote(str(file.url).removeprefix("file://")))
    direct = on_disk and os.access(local, os.R_OK)
    with suppress(Corrupt):
        content = blocks_of(local) if direct else client.file_content(file.id)
        executable = file.executable or bool(direct and os.access(local, os.X_OK))
        target.write(name, content, file.checksum, executable=executable)
        return
    content = client.file_content(file.id, verify=True)
    target.write(name, content, file.checksum, executable=file.executable)


def _copy_folder(
    client: Client, file_id: int, target: Outdir, folder: str, delivery: Delivery
) -> None:
    parts = client.file_parts(file_id)
    target.make_folder(folder)
    for part in parts:
        if (name := f"{folder}/{part.name}").endswith("/"):
            target.make_folder(name)
        elif target.holds(name, part.size, part.checksum):
            delivery.present += 1
        else:
            content = client.file_content(file_id, part=part.name)
            target.write(name, content, part.checksum, executable=part.executable)
            delivery.copied += 1


def _copy_sandbox(
    client: Client, parcel: ParcelDetail, target: Outdir, folder: str, delivery: Delivery
) -> None:
    for name in parcel.kept:
        output = parcel.kept_outputs.get(name)
        with delivery.going_on_without(f"{folder}/{name}"):
            target.write(
                f"{folder}/{name}",
                client.parcel_file(parcel.id, name),
                output.checksum if output else None,
                executable=bool(output and output.executable),
            )


def _set_aside_earlier_results(
    client: Client, report: WorkgraphReport, target: Outdir
) -> tuple[list[Path], set[str]]:
    """Move another workgraph's results aside, so that they are neither mixed in nor overwritten.

    Returns where they went, and the outputs for which that workgraph is of this one's line.
    """
    path, moved, own_line = target.root / LEDGER, [], set()
    ledger: dict[str, str] = json.loads(path.read_text()) if path.exists() else {}
    for output, earlier in list(ledger.items()):
        if earlier == report.id:
            continue
        with suppress(NotFound):
            if client.status(earlier).line == report.line:
                own_line.add(output)
        # An output that a revision has dropped would pass for one of its own.
        if output in report.outputs or output in own_line:
            # Any of its files that the journal lacks are known by their bytes.
            with suppress(NotFound):
                for file in client.outputs(earlier, output):
                    target.holds(f"{output}/{file.name}", file.size, file.checksum)
            moved.append(target.set_aside(output, short_id(earlier)))
            del ledger[output]
    ledger |= dict.fromkeys(report.outputs, report.id)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(ledger))
    partial.replace(path)
    return list(filter(None, moved)), own_line
