"""Reading the lengths of the broker's queues."""

from collections.abc import Iterable

from kombu import Connection
from kombu.exceptions import ChannelError

from tsworkers.model.errors import Unavailable
from tsworkers.model.statuses import QUEUES
from tsworkers.settings import Settings
from tsworkers.tasks.configuration import TRANSPORT_OPTIONS


def queue_depths(settings: Settings, queues: Iterable[str] = QUEUES) -> dict[str, int]:
    """How many messages no worker has taken yet."""
    url, depths = settings.broker_url.get_secret_value(), {}
    try:
        with Connection(url, transport_options=TRANSPORT_OPTIONS) as connection:
            connection.ensure_connection(max_retries=0)
            for queue in queues:
                try:
                    with connection.channel() as channel:
                        found = channel.queue_declare(queue, passive=True)  # type: ignore[attr-defined]
                        depths[queue] = found.message_count
                except ChannelError:  # in Valkey, an empty queue does not exist
                    depths[queue] = 0
    except Exception as error:  # each transport has its own
        raise Unavailable(f"The broker is unavailable: {error}") from error
    return depths
