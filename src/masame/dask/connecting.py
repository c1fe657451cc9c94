"""Which cluster does the work, and how much it can hold."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dask.base import get_scheduler
from distributed import Client, LocalCluster

from masame.data.notes import quoted

# Dask starts to spill at 60% of a worker's limit, and a tree holds a second view of its rows.
_SHARE_TO_HOLD = 0.25
_ASSUMED_WORKER_BYTES = 2 << 30


@contextmanager
def connected(scheduler: str = "local") -> Iterator[Client]:
    """Use the cluster at that address until the block ends.

    "local" starts worker processes on this machine, on loopback and with no dashboard.
    """
    with ExitStack() as stack:
        if scheduler == "local":
            yield stack.enter_context(Client(stack.enter_context(local_cluster())))
            return
        try:
            client = stack.enter_context(Client(scheduler, timeout="10s"))
        except (OSError, ValueError, TypeError) as error:
            raise ValueError(
                f"No Dask scheduler answers at {quoted(scheduler)}. Give the address that "
                '`dask scheduler` prints, such as tcp://HOST:8786, or "local".'
            ) from error
        yield client


def local_cluster(**options: object) -> LocalCluster:
    # Even with no dashboard, the scheduler and each worker open a port for their status pages.
    loopback = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, **loopback},
        silence_logs=logging.ERROR,
        **options,
    )


def current_client() -> Client | None:
    """None where Dask would run on this process's own threads."""
    client = getattr(get_scheduler(), "__self__", None)
    return client if isinstance(client, Client) else None


def room_to_hold() -> int:
    """The bytes of rows that the workers can keep between passes. The client keeps none."""
    if (client := current_client()) is None:
        return 0
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return int(_SHARE_TO_HOLD * sum(w["memory_limit"] or _ASSUMED_WORKER_BYTES for w in workers))
