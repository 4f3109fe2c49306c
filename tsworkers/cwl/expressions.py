"""Evaluating a user's expression in a process that holds the installation's secrets.

cwltool would hand it to Node.js, whose sandbox a script can leave. QuickJS has no way to reach a
file, the network or the environment.
"""

import json
from typing import Any

import quickjs
from cwl_utils import expression
from cwl_utils.sandboxjs import NodeJSEngine, code_fragment_to_js
from cwltool.process import Process
from cwltool.update import ORIGINAL_CWLVERSION

from tsworkers.model.limits import MIB

# Far more than arithmetic on a parcel's inputs takes.
MOST_SECONDS = 1
MOST_BYTES = 256 * MIB


class _QuickJS(NodeJSEngine):
    """Inherits the reading of parameter references, which is plain Python."""

    def eval(self, scan: str, jslib: str = "", *_: Any, **__: Any) -> Any:
        context = quickjs.Context()
        context.set_time_limit(MOST_SECONDS)
        context.set_memory_limit(MOST_BYTES)
        context.set("script", code_fragment_to_js(scan, jslib))
        return json.loads(context.eval("JSON.stringify((0, eval)(script))") or "null")


def evaluate(text: str, tool: Process, inputs: dict[str, Any]) -> object:
    """Raises cwl_utils' WorkflowException, whatever goes wrong."""
    version = str(tool.metadata.get(ORIGINAL_CWLVERSION))
    return expression.do_eval(
        text, inputs, tool.requirements, None, None, {}, cwlVersion=version, js_engine=_QuickJS()
    )
