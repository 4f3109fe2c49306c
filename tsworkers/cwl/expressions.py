"""Evaluating users' expressions for a process that holds the installation's secrets.

cwltool would hand them to Node.js, whose sandbox a script can leave.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from cwl_utils import expression
from cwl_utils.errors import WorkflowException
from cwl_utils.sandboxjs import NodeJSEngine, code_fragment_to_js
from cwltool.process import Process
from cwltool.update import ORIGINAL_CWLVERSION

from tsworkers.model.limits import MIB

# For each expression, in processor time: far more than arithmetic on a parcel's inputs takes.
MOST_SECONDS = 1
MOST_BYTES = 256 * MIB
_PROGRAM = Path(__file__).with_name("javascript.py")


class Evaluator(NodeJSEngine):
    """Evaluates for so many seconds. Inherits the reading of parameter references, which is Python."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._give_up = time.monotonic() + seconds
        self._child: subprocess.Popen[str] | None = None

    @property
    def late(self) -> bool:
        return time.monotonic() > self._give_up

    def value(self, text: str, tool: Process, inputs: dict[str, Any]) -> object:
        """None if it cannot be had. The job evaluates it again, and reports a fault in cwltool's words."""
        if self.late:
            return None
        version = str(tool.metadata.get(ORIGINAL_CWLVERSION))
        try:
            return expression.do_eval(
                text, inputs, tool.requirements, None, None, {}, cwlVersion=version, js_engine=self
            )
        except WorkflowException:
            return None

    def eval(self, scan: str, jslib: str = "", *_: Any, **__: Any) -> Any:
        if self.late:
            return None
        child = self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, str(MOST_SECONDS), str(MOST_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert child.stdin
        assert child.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(code_fragment_to_js(scan, jslib)), file=child.stdin, flush=True)
            if answer := child.stdout.readline():
                return json.loads(json.loads(answer))
        self.close()
        return None

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(BrokenPipeError), child:
                child.kill()
