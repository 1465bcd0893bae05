"""Stands in for the worker of vLLM's CPU offloading, which alone needs a GPU.

It moves no bytes. It only decides when each copy that the scheduler asks for has ended: loads take
turns on one link, and a store ends with the plan after its own.
"""

import logging
import math
from collections import deque
from dataclasses import dataclass
from typing import Any

from vllm.distributed.kv_transfer.kv_connector.v1.offloading.common import OffloadingWorkerMetadata
from vllm.v1.outputs import KVConnectorOutput

# The connector warns at every step in which an offer does not fit.
logging.getLogger("vllm.distributed.kv_transfer").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Load:
    job: int
    request: str
    end_ns: int


class OrderedIds(dict[str, None]):
    """Stands in for a set of request ids, whose order would differ from run to run."""

    def add(self, request: str) -> None:
        self.setdefault(request)

    def discard(self, request: str) -> None:
        self.pop(request, None)


class Copier:
    def __init__(self, scheduler: Any, block_bytes: int, bytes_per_second: int) -> None:
        self.connector = scheduler.connector.connector_scheduler
        self.block_bytes, self.bytes_per_second = block_bytes, bytes_per_second
        self.loads: deque[Load] = deque()
        self.stores: list[int] = []
        self.gpu_hits: dict[str, int] = {}  # of the requests that have loaded
        self.stored_bytes = self.loaded_bytes = self.load_ns = 0
        for handler in getattr(self.connector, "_store_handlers", {}).values():
            handler._draining = OrderedIds()

    def begin(self, output: Any, start_ns: int) -> None:
        """Takes the jobs of a plan that starts at `start_ns`."""
        jobs = output.kv_connector_metadata
        for job, load in jobs.load_jobs.items():
            size = len(load.dst_spec.block_ids) * self.block_bytes
            begin = max(start_ns, self.loads[-1].end_ns) if self.loads else start_ns
            end = begin + max(math.ceil(size * 1e9 / self.bytes_per_second), 1)
            self.loads.append(Load(job, load.req_id, end))
            status = self.connector._req_status[load.req_id]
            self.gpu_hits[load.req_id] = status.num_locally_computed_tokens
            self.loaded_bytes += size
            self.load_ns += end - start_ns
        for store in jobs.store_jobs.values():
            self.stored_bytes += len(store.src_spec.block_ids) * self.block_bytes

    def report(self, output: Any, now_ns: int) -> Any:
        """What the worker says as the plan `output` ends."""
        ended, self.stores = self.stores, list(output.kv_connector_metadata.store_jobs)
        arrived = set()
        while self.loads and self.loads[0].end_ns <= now_ns:
            load = self.loads.popleft()
            ended.append(load.job)
            arrived.add(load.request)
        return KVConnectorOutput(
            finished_recving=arrived,
            kv_connector_worker_meta=OffloadingWorkerMetadata(dict.fromkeys(ended, 1)),
        )

    def capacity_bytes(self) -> int:
        return int(self.connector.manager._num_chunks) * self.block_bytes

    def resident_bytes(self) -> int:
        free = int(self.connector.manager._get_num_free_chunks())
        return self.capacity_bytes() - free * self.block_bytes
