"""The program that runs users' scripts for `expressions.py`: a line of JSON in, and one out, for each.

QuickJS can reach no file, network or environment. Its own time limit does not interrupt its built-in
functions, so the kernel ends this process instead.
"""

import json
import signal
import sys

import quickjs

# An answer is wanted only if it is a number.
LONGEST_ANSWER = 1000


def serve(most_seconds: float, most_bytes: int) -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, most_seconds)
        context = quickjs.Context()
        context.set_memory_limit(most_bytes)
        try:
            context.set("script", json.loads(line))
            answer = context.eval("JSON.stringify((0, eval)(script))")
        except quickjs.JSException:
            answer = None
        usable = isinstance(answer, str) and len(answer) <= LONGEST_ANSWER
        print(json.dumps(answer if usable else "null"), flush=True)


if __name__ == "__main__":
    serve(float(sys.argv[1]), int(sys.argv[2]))
