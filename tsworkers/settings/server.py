"""Settings of the API, Flower, logs and metrics."""

from tsworkers.model.hints import Strict


class Service(Strict):
    pass
