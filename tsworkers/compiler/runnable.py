"""Refusing, before anything is created, a process that every job would fail to run."""

import shutil

from tsworkers.compiler.diagnostics import Diagnostics
from tsworkers.compiler.parsing import Place
from tsworkers.cwl import containers
from tsworkers.cwl.load import LoadedProcess


def check_runnable(
    process: LoadedProcess,
    path: str | None,
    diagnostics: Diagnostics,
    place: Place,
    *,
    whole: bool = False,
) -> None:
    """Report what would make every job of a process fail.

    `path` is the PATH that jobs will have, if they run on this machine. A job that is a `whole`
    workflow makes anew whatever its steps update in place.
    """
    engine = containers.find_engine() if process.containers and path is not None else None
    if process.containers == "required" and path is not None and not engine:
        diagnostics.error_on_submission("unsupported", f"{containers.NO_ENGINE}.", place)
    if process.updates_in_place and not whole:
        message = "a retried job needs its inputs unchanged. Remove InplaceUpdateRequirement."
        diagnostics.error("unsupported", message, place)
    for tool in process.command_line_tools():
        image, required = tool.get_requirement("DockerRequirement")
        if required or (image and engine):
            continue
        if tool.get_requirement("SoftwareRequirement")[0]:
            message = (
                "a SoftwareRequirement is not resolved: no package is installed or loaded for it. "
                "Put its programs on the jobs' PATH, or name an image in a DockerRequirement."
            )
            diagnostics.warning("unresolved-software", message, place)
        command = tool.tool.get("baseCommand") or [""]
        program = command if isinstance(command, str) else command[0]
        # A shell has its own commands, and a relative path names a file that the job stages.
        own = any(
            tool.get_requirement(f"{kind}Requirement")[0] for kind in ("ShellCommand", "EnvVar")
        )
        findable = program and not own and (program.startswith("/") or "/" not in program)
        if path is not None and findable and not shutil.which(program, path=path):
            diagnostics.error_on_submission(
                "missing-executable",
                f"'{program}' is not on the jobs' PATH. Install it, or correct `baseCommand`. "
                "Jobs have the PATH of the shell that started tsworkers; `tsworkers down` resets it.",
                place,
            )
