"""Helpers for testing steps that merge, with simulated jobs."""

from pathlib import Path

from tests.support.documents import plugin, write_texts


def tree(fan_in, **args):
    return plugin("Tree", fan_in=fan_in, **args)


def sheet(world, samples):
    write_texts(world.directory, len(samples))
    rows = [f"data/{n:04}.txt,{sample},10\n" for n, sample in enumerate(samples)]
    (world.directory / "sheet.csv").write_text("".join(["file,sample,events\n", *rows]))
    return plugin("Files", list="sheet.csv")


class Contents:
    """Stands in for the jobs: a file holds what its job's inputs held, in the order that it got them."""

    def __init__(self, world, trouble=lambda job, held: None):
        self.world, self.trouble = world, trouble
        self.made, self.jobs = {}, 0
        world.fate = self.run

    def run(self, job):
        held = [
            self.of(input_.lfn) if input_.lfn else [input_.descriptor["Seed"]]
            for input_ in job.inputs
        ]
        fate = self.trouble(job, held)
        if isinstance(fate, dict):
            held = [
                h
                for h, i in zip(held, job.inputs, strict=True)
                if fate[i.id]["action"] == "SUCCESS"
            ]
        self.made[f"{job.directory}/out/simulated"] = [each for part in held for each in part]
        self.jobs += 1
        return fate

    def of(self, lfn):
        return self.made.get(lfn) or [int(Path(lfn).stem)]

    def delivered(self, workgraph, output="m"):
        return sorted(self.of(file.lfn) for file in self.world.client.outputs(workgraph, output))
