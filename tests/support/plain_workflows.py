"""Plain CWL workflows for tests: random ones, and output objects in a form that can be compared."""

import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from tests.support.documents import PATH

FEATURES = (
    "ScatterFeature",
    "MultipleInputFeature",
    "StepInputExpression",
    "SubworkflowFeature",
    "InlineJavascript",
)

# All that a tool can tell of a value, apart from where its files are.
_LIBRARY = """
function shape(v) {
  if (Array.isArray(v)) return v.map(shape);
  if (v === null || typeof v !== 'object') return v;
  if (v.class) return [v.class, v.basename, v.format || null, shape(v.secondaryFiles || null)];
  return Object.keys(v).sort().map(function (key) { return [key, shape(v[key])]; });
}
function paths(v) {
  if (v === null || typeof v !== 'object') return [];
  if (v.class === 'Directory') return [v.path + '/inside'];
  if (v.class) return [v.path].concat(paths(v.secondaryFiles || null));
  return [].concat.apply([], Object.keys(v).sort().map(function (key) { return paths(v[key]); }));
}
"""
# Every output depends on all that it was given, and so do their names and how many there are.
_SCRIPT = """
echo "$0" > seen; cat seen "$@" | cksum > sum; read n rest < sum
cat seen sum > text`expr $n % 3`.txt
cp sum main.dat; echo a $n > main.dat.a; echo z $n > main.dat.z
mkdir folder; cp sum folder/inside
for i in 1 2 3; do if [ $i -le `expr $n / 3 % 4` ]; then echo $n $i > piece$i; fi; done
if [ `expr $n / 12 % 2` = 0 ]; then cp sum maybe; fi
"""


def _glob(type_, pattern, **more):
    return {"type": type_, "outputBinding": {"glob": pattern}, **more}


def _read(type_, expression):
    binding = {"glob": "sum", "loadContents": True, "outputEval": expression}
    return {"type": type_, "outputBinding": binding}


TOOL = {
    "cwlVersion": "v1.2",
    "class": "CommandLineTool",
    "requirements": {"InlineJavascriptRequirement": {"expressionLib": [_LIBRARY]}},
    "baseCommand": ["sh", "-c", _SCRIPT],
    "arguments": ["$(JSON.stringify(shape(inputs)))", "$(paths(inputs))"],
    "inputs": dict.fromkeys("abc", "Any?"),
    "outputs": {
        "text": _glob("File", "text*.txt", format="https://example.org/text"),
        "indexed": _glob("File", "main.dat", secondaryFiles=[".a", ".z"]),
        "backwards": _glob("File", "main.dat", secondaryFiles=[".z", ".a"]),
        "folder": _glob("Directory", "folder"),
        "pieces": _glob("File[]", "piece*"),
        "maybe": _glob("File?", "maybe"),
        "word": _read("string", "$(self[0].contents.trim())"),
        "digits": _read("int[]", "$(self[0].contents.slice(0, 2).split('').map(Number))"),
    },
}
_ARRAYS = ("pieces", "digits")


@dataclass(frozen=True)
class Source:
    name: str
    # How deep it is sure to be an array.
    depth: int
    # Arrays with one `length` may be in one dot product.
    length: object = None


class RandomWorkflow:
    """Writes `workflow.cwl` and `inputs.json` into a folder. cwltool can always run them."""

    def __init__(self, seed, folder):
        self._random = random.Random(seed)
        self._folder = folder
        self._files = 0
        self._sources = []
        self.inputs, self.values, self.steps = {}, {}, {}
        length = self._random.choice([0, 1, 2, 2, 3, 3])
        self._input("files", "File[]", [self._file() for _ in range(length)], secondaryFiles=".idx")
        self._input("words", "string[]", self._random.choices(["x", "y", "1.10"], k=length))
        records = [{"one": self._file(), "more": [self._file()] * n} for n in range(length)]
        self._input("records", "Any[]", records)
        holes = self._random.choices([None, 1.5, 2], k=2)
        self._input("holes", {"type": "array", "items": ["null", "float"]}, holes)
        self._input("reference", "File", self._file())
        self._input("nothing", "string?", None)
        for number in range(self._random.randint(2, 4)):
            self._step(f"s{number}")
        self._write()

    def _file(self):
        """Names repeat, in different folders."""
        self._files += 1
        path = self._folder / "data" / str(self._files) / self._random.choice(["p.txt", "q r.txt"])
        path.parent.mkdir(parents=True)
        path.write_text(f"file {self._files}\n")
        path.with_name(f"{path.name}.idx").write_text(f"index {self._files}\n")
        return {"class": "File", "path": str(path.relative_to(self._folder))}

    def _input(self, name, type_, value, **more):
        self.inputs[name], self.values[name] = {"type": type_, **more}, value
        array = isinstance(value, list)
        self._sources.append(Source(name, int(array), len(value) if array else None))

    def _pick(self, among=None):
        """Later sources are likelier, which makes chains."""
        among = among or self._sources
        return self._random.choices(among, [n + 1 for n in range(len(among))])[0]

    def _chance(self, probability):
        return self._random.random() < probability

    def _link(self, key):
        if self._chance(0.7):
            return {key: self._pick().name}
        link = {
            key: [self._pick().name, self._pick().name],
            "linkMerge": self._random.choice(["merge_nested", "merge_flattened"]),
        }
        return link | ({"pickValue": "all_non_null"} if self._chance(0.3) else {})

    def _step(self, name):
        links = {key: self._link("source") for key in "abc"[: self._random.randint(1, 3)]}
        outputs = self._random.sample(list(TOOL["outputs"]), 3)
        step = self.steps[name] = {"run": "tool.cwl", "in": links, "out": outputs}
        depth, length = self._scatter(name, step) if self._chance(0.7) else (0, None)
        if self._chance(0.2):
            links["c"] = links.get("c", {}) | {"valueFrom": "$([self, inputs.a])"}
        elif "c" not in step.get("scatter", ()) and self._chance(0.2):
            links["c"] = links.get("c", {}) | {"default": "by default"}
        if conditional := self._chance(0.2):
            step["when"] = "$(String(inputs.a && inputs.a.basename || inputs.a).length % 2 == 0)"
        for output in outputs:
            own = int(output in _ARRAYS and not conditional)
            source = f"{name}/{output}"
            self._sources.append(Source(source, depth + own, length if depth else source))

    def _scatter(self, name, step):
        arrays = [source for source in self._sources if source.depth]
        first = self._pick(arrays)
        method = self._random.choice(["", "", "dot", "dot", "flat_cross", "nested_cross", "merged"])
        step["scatter"], step["in"]["a"] = ["a"], {"source": first.name}
        if not method:
            return 1, first.length
        alike = [source for source in arrays if source.length == first.length]
        second = self._pick(alike if method == "dot" else arrays)
        if method == "merged":
            step["in"]["a"] = {"source": [first.name, second.name], "linkMerge": "merge_flattened"}
            return 1, name
        step["scatter"], step["in"]["b"] = ["a", "b"], {"source": second.name}
        step["scatterMethod"] = f"{method}product"
        return 1 + (method == "nested_cross"), name if method == "flat_cross" else first.length

    def _write(self):
        made = [source.name for source in self._sources if "/" in source.name]
        links = [{"outputSource": name} for name in made] + [self._link("outputSource")]
        outputs = {f"o{n}": {"type": "Any?", **link} for n, link in enumerate(links)}
        write_workflow(self._folder, self.inputs, self.steps, outputs, self.values)
        (self._folder / "tool.cwl").write_text(json.dumps(TOOL, indent=1))


def write_workflow(folder, inputs, steps, outputs, values):
    workflow = {
        "cwlVersion": "v1.2",
        "class": "Workflow",
        "requirements": {f"{feature}Requirement": {} for feature in FEATURES},
        "inputs": inputs,
        "steps": steps,
        "outputs": outputs,
    }
    (folder / "workflow.cwl").write_text(json.dumps(workflow, indent=1))
    (folder / "inputs.json").write_text(json.dumps(values, indent=1))


def by_cwltool(folder):
    """What stock cwltool gives, in a process of its own, as ours changes some of its settings."""
    options = ["--quiet", "--disable-js-validation", "--relax-path-checks"]
    # Moving outputs into one folder would rename, merge or lose those that share a name.
    options += ["--leave-outputs", "--leave-tmpdir", "--tmpdir-prefix", f"{folder}/stock/"]
    ran = subprocess.run(
        ["cwltool", *options, "workflow.cwl", "inputs.json"],
        cwd=folder,
        env={"PATH": PATH},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stderr
    return comparable(json.loads(ran.stdout))


def comparable(value):
    """An output object with each file's bytes in the place of its location."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    if value.get("class") not in ("File", "Directory"):
        return {key: comparable(item) for key, item in value.items()}
    path = Path(unquote(value["location"].removeprefix("file://")))
    kept = {key: value.get(key) for key in ("class", "basename", "format", "secondaryFiles")}
    if path.is_dir():
        return comparable(kept | {"class": "a folder"}) | {
            "inside": {part.name: part.read_text() for part in path.iterdir()}
        }
    return comparable(kept | {"class": "a file"}) | {"text": path.read_text()}
