"""The workers of an existing Dask cluster, as an executor for indexing.

Dask runs a lost worker's tasks again elsewhere, and tasks write nothing, so a kill loses nothing.
"""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import cast

from scenequery.errors import SceneQueryError
from scenequery.pipeline.model import Model

try:
    from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker
except ImportError:
    raise SceneQueryError(
        "--scheduler needs Dask. Install scenequery with its `cluster` extra."
    ) from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


class _ModelCarrier(WorkerPlugin):
    """Takes the model to each worker once, those that join or restart later included."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def setup(self, worker: Worker) -> None:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


@contextmanager
def cluster_workers(
    address: str, model: Model
) -> Iterator[tuple[Executor, int, Callable[[], Model]]]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SceneQueryError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise SceneQueryError(f"The scheduler at {address} has no workers.") from None
        name = f"scenequery-{uuid.uuid4()}"
        client.register_plugin(_ModelCarrier(model), name=name)
        try:
            threads = sum(client.nthreads().values())
            yield client.get_executor(pure=False), max(threads, 2), partial(_carried_model, name)
        except KilledWorker as error:
            raise SceneQueryError(
                "Workers kept dying on one batch of files; they may need more memory. "
                "What was finished is kept."
            ) from error
        finally:
            client.unregister_worker_plugin(name)


def _carried_model(name: str) -> Model:
    return cast(_ModelCarrier, get_worker().plugins[name]).model
