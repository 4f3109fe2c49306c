"""Running a loaded process in this interpreter, with the caller launching each command."""

import logging
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cwltool.job
import cwltool.process
from cwltool.context import RuntimeContext
from cwltool.errors import UnsupportedRequirement, WorkflowException
from cwltool.executors import SingleJobExecutor
from cwltool.stdfsaccess import StdFsAccess
from schema_salad.exceptions import ValidationException

from tsworkers.cwl import containers
from tsworkers.cwl.load import LoadedProcess
from tsworkers.cwl.resources import runtime_of
from tsworkers.model.resources import Figures


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    cwd: str
    env: Mapping[str, str]
    stdin_path: str | None
    stdout_path: str | None
    stderr_path: str | None
    time_limit: int | None
    success_codes: Collection[int] = ()
    # Whether it starts a container engine.
    contained: bool = False


@dataclass(frozen=True)
class Result:
    succeeded: bool
    outputs: Mapping[str, Any]
    # cwltool's own complaints, first cause first.
    errors: list[str]
    # Whether the cause is a requirement that this machine cannot meet.
    unsupported: bool = False


class _Untracked(SingleJobExecutor):
    """Skips cwltool's tracking of in-place updates, which costs a tenth of a job that makes none."""

    def run_jobs(
        self, process: Any, job_order_object: Any, logger: Any, runtime_context: Any
    ) -> None:
        runtime_context.mutation_manager = None
        super().run_jobs(process, job_order_object, logger, runtime_context)


class _Announcing(StdFsAccess):
    """Lets the caller stage secondary files, and leaves their patterns and expressions to cwltool."""

    def __init__(self, look_for: Callable[[Path], None], basedir: str) -> None:
        super().__init__(basedir)
        self._look_for = look_for

    def exists(self, fn: str) -> bool:
        self._look_for(Path(self._abs(fn)))
        return super().exists(fn)


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def run(
    process: LoadedProcess,
    inputs: dict[str, Any],
    directory: Path,
    launch: Callable[[Command], int],
    outdir: Path | None = None,
    look_for: Callable[[Path], None] | None = None,
    granted: Figures | None = None,
) -> Result:
    """Run once, leaving every file under `directory`, or the outputs in `outdir` if it is given.

    `look_for` is called with each path at which cwltool is about to look for a secondary file.
    `granted` replaces the tools' own figures in `runtime`.
    One run at a time per interpreter.
    """
    options: dict[str, object] = {"outdir": str(outdir), "compute_checksum": True} if outdir else {}
    if granted:
        options["select_resources"] = partial(runtime_of, granted)
    if look_for:
        options["make_fs_access"] = partial(_Announcing, look_for)
    engine = containers.find_engine() if process.containers else None
    if not engine:
        result = _execute(process, inputs, directory, launch, options)
        # cwltool's refusal names an option of its own command.
        if any("--no-container, but" in error for error in result.errors):
            return Result(False, {}, [containers.NO_ENGINE], unsupported=True)
        return result

    def launch_contained(command: Command) -> int:
        if command.arguments[0] != containers.PROGRAMS[engine]:
            return launch(command)
        # The engine is on this process's PATH, which need not be the payloads'.
        program, *rest = command.arguments
        arguments = [shutil.which(program) or program, *rest]
        code = launch(replace(command, arguments=arguments, contained=True))
        if code < 0:
            containers.kill_container(arguments)
        return code

    with containers.using(engine) as selection:
        return _execute(process, inputs, directory, launch_contained, options | selection)


def _execute(
    process: LoadedProcess,
    inputs: dict[str, Any],
    directory: Path,
    launch: Callable[[Command], int],
    options: Mapping[str, object],
) -> Result:
    def popen(arguments: list[str], **given: Any) -> int:
        streams = (given[name] for name in ("stdin_path", "stdout_path", "stderr_path"))
        command = Command(arguments, given["cwd"], given["env"], *streams, given["timelimit"])  # type: ignore[call-arg]
        return launch(replace(command, success_codes=process.success_codes))

    # cwltool has no hook here, and its own launcher can neither kill a process tree nor measure one.
    cwltool.job._job_popen = popen  # type: ignore[assignment]
    context = RuntimeContext(
        {
            "basedir": str(directory),
            "tmpdir_prefix": f"{directory}/",
            # Each input gets a folder of its own in there, so the job's will do.
            "stagedir": str(directory),
            "use_container": False,
            "compute_checksum": False,
            "rm_tmpdir": False,
            **options,
        }
    )
    process.forget_last_run()
    errors = _Errors()
    logging.getLogger("cwltool").addHandler(errors)
    try:
        executor = SingleJobExecutor() if process.updates_in_place else _Untracked()
        outputs, status = executor.execute(process.tool, inputs, context)
    except (WorkflowException, ValidationException) as error:
        return Result(False, {}, [str(error)], isinstance(error, UnsupportedRequirement))
    finally:
        logging.getLogger("cwltool").removeHandler(errors)
        # cwltool searches this set for every job's name, and never empties it.
        cwltool.process._names.clear()
    return Result(status == "success", outputs or {}, errors.messages)
