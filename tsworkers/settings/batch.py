"""Settings of the batch backends, and of containers."""

from tsworkers.model.hints import Strict


class Slurm(Strict):
    pass


class HTCondor(Strict):
    pass
