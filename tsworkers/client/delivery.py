"""Copying a workgraph's outputs into a folder."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tsworkers.client.client import Client
from tsworkers.model.errors import Refused
from tsworkers.model.identity import short_id
from tsworkers.model.limits import MIB
from tsworkers.model.reports import CataloguedFile, FileReport, ParcelDetail, WorkgraphReport

# Says which workgraph each folder was filled from.
LEDGER = ".tsworkers-outputs.json"


@dataclass
class Delivery:
    copied: int = 0
    present: int = 0
    set_aside: list[Path] = field(default_factory=list)


def deliver(
    client: Client, report: WorkgraphReport, outdir: Path, *, shared_disk: bool = False
) -> Delivery:
    """Put each output's files under `outdir/<output>/`, adding only what is missing."""
    delivery = Delivery()
    try:
        outdir.mkdir(parents=True, exist_ok=True)
        _set_aside_earlier_results(report, outdir, delivery)
        for output in report.outputs:
            (outdir / output).mkdir(exist_ok=True)
            for file in client.outputs(report.id, output):
                target = _within(outdir, f"{output}/{file.name}")
                if target.is_file() and target.stat().st_size == file.size:
                    delivery.present += 1
                elif file.url:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    _copy(_content(client, file, shared_disk), file, target, outdir)
                    delivery.copied += 1
    except OSError as error:
        raise Refused(
            f"Cannot deliver into {outdir}: {error}. The outputs are safe; "
            f"`tsworkers outputs {report.short_id} --outdir FOLDER` tries again."
        ) from error
    return delivery


def download(client: Client, file: CataloguedFile, target: Path) -> Path:
    target = target / PurePosixPath(file.lfn).name if target.is_dir() else target
    if target.exists():
        raise Refused(f"{target} exists. Name another file.")
    try:
        _copy(client.file_content(file.id), file, target, target.parent)
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from error
    return target


def deliver_sandbox(client: Client, parcel: ParcelDetail, folder: Path) -> None:
    for name in parcel.kept:
        (target := _within(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream:
            stream.writelines(client.parcel_file(parcel.id, name))


def _within(folder: Path, name: str) -> Path:
    if name.startswith("/") or ".." in name.split("/"):
        raise Refused(f"The server named a file outside the folder: {name}")
    return folder / name


def _set_aside_earlier_results(report: WorkgraphReport, outdir: Path, delivery: Delivery) -> None:
    """Another workgraph's files have the same names, and must be neither mixed in nor lost."""
    path = outdir / LEDGER
    ledger: dict[str, str] = json.loads(path.read_text()) if path.exists() else {}
    for output in report.outputs:
        earlier = ledger.get(output, report.id)
        if earlier != report.id and (outdir / output).exists():
            aside = tempfile.mkdtemp(prefix=f"{output}.{short_id(earlier)}.", dir=outdir)
            delivery.set_aside.append((outdir / output).rename(aside))
        ledger[output] = report.id
    partial = outdir / f"{LEDGER}.{os.getpid()}"
    partial.write_text(json.dumps(ledger))
    partial.replace(path)


def _content(client: Client, file: FileReport, shared_disk: bool) -> Iterator[bytes]:
    if shared_disk and file.url and file.url.startswith("file://"):
        with Path(unquote(file.url.removeprefix("file://"))).open("rb") as stream:
            while block := stream.read(MIB):
                yield block
    else:
        yield from client.file_content(file.id)


def _copy(
    content: Iterator[bytes], file: FileReport | CataloguedFile, target: Path, outdir: Path
) -> None:
    partial, digest = outdir / f".tsworkers-partial.{os.getpid()}", hashlib.sha256()
    try:
        with partial.open("wb") as stream:
            for block in content:
                digest.update(block)
                stream.write(block)
        if file.checksum not in (None, f"sha256:{digest.hexdigest()}"):
            raise Refused(
                f"{file.lfn} does not match its checksum. `tsworkers audit` lists all damage."
            )
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
