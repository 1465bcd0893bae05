"""Reads the byte ledger off vLLM's block tables."""

import bisect
from collections import Counter
from collections.abc import Iterator
from typing import Any

from vllm.v1.request import RequestStatus

from kvsim.vllm.case import Layer

CAUSES = ("logical", "rounding", "out_of_window", "reserved", "padding")
COLUMNS = (*CAUSES, "shared", "allocated")


def held_blocks(scheduler: Any) -> int:
    pool = scheduler.kv_cache_manager.block_pool
    return int(pool.num_gpu_blocks - 1 - pool.get_num_free_blocks())


def idle_blocks(scheduler: Any) -> tuple[int, int]:
    """Cached and free blocks. Walks the whole pool."""
    blocks = scheduler.kv_cache_manager.block_pool.blocks
    idle = [block for block in blocks if block.ref_cnt == 0 and not block.is_null]
    cached = sum(block.block_hash is not None for block in idle)
    return cached, len(idle) - cached


def parked_references(scheduler: Any) -> int:
    """Those that no running request holds: to be sent, being loaded, or to be released."""
    if not scheduler.connector:
        return 0
    tables = [blocks for _, blocks in scheduler.deferred_frees]
    for name, request in scheduler.requests.items():
        if request.status != RequestStatus.RUNNING:
            tables += scheduler.kv_cache_manager.get_blocks(name).blocks
    return sum(not block.is_null for table in tables for block in table)


class Group:
    """The block tables of one group of layers."""

    def __init__(self, scheduler: Any, manager: Any, layers: Counter[Layer]) -> None:
        self.scheduler, self.manager, self.layers = scheduler, manager, layers
        self.state_bytes = sum(layer.bytes * count for layer, count in layers.items())
        self.has_gaps = any(layer.output_window for layer in layers)

    def _tables(self) -> Iterator[tuple[list[Any], int]]:
        for request in self.scheduler.running:
            yield self.manager.req_to_blocks[request.request_id], request.num_computed_tokens

    def charge(self, total: Counter[str]) -> None:
        """Adds up the running requests: bytes by cause, and `references` and `ahead` in blocks."""
        block, spare = self.manager.block_size, self.scheduler.num_spec_tokens
        for table, computed in self._tables():
            if self.state_bytes:
                held = sum(not entry.is_null for entry in table)
                total.update(
                    references=held,
                    ahead=spare,
                    logical=self.state_bytes,
                    out_of_window=(held - 1 - spare) * self.state_bytes,
                )
                continue
            dropped = bisect.bisect(table, False, key=lambda entry: not entry.is_null)
            if self.has_gaps:
                dropped = sum(entry.is_null for entry in table)
            stored, filled = computed - dropped * block, -(-computed // block)
            total.update(references=len(table) - dropped, ahead=len(table) - filled)
            for layer, count in self.layers.items():
                live, unit = min(layer.live_tokens(computed), stored), layer.token_bytes * count
                total["logical"] += live * unit
                total["out_of_window"] += (stored - live) * unit
                total["rounding"] += (filled * block - computed) * unit

    def blocks_once(self) -> Iterator[tuple[int, int]]:
        """For each block that holds tokens or a state, its filled bytes and its readable ones."""
        if self.state_bytes:
            is_current: Counter[int] = Counter()
            for table, _ in self._tables():
                states = table[: len(table) - self.scheduler.num_spec_tokens]
                is_current.update({b.block_id: b is states[-1] for b in states if not b.is_null})
            yield from ((self.state_bytes, self.state_bytes * bool(n)) for n in is_current.values())
            return
        size = self.manager.block_size
        holders: dict[int, tuple[int, list[int]]] = {}  # a block's first token, and their lengths
        for table, computed in self._tables():
            for start, block in zip(range(0, computed, size), table, strict=False):
                if not block.is_null:
                    holders.setdefault(block.block_id, (start, []))[1].append(computed)
        for start, lengths in holders.values():
            end, filled, readable = min(start + size, *lengths), 0, 0
            for layer, count in self.layers.items():
                first = max(start, min(length - layer.live_tokens(length) for length in lengths))
                filled += (end - start) * layer.token_bytes * count
                readable += max(end - first, 0) * layer.token_bytes * count
            yield filled, readable


class Ledger:
    def __init__(self, scheduler: Any, layers: list[Layer], block_bytes: int) -> None:
        self.scheduler, self.block_bytes = scheduler, block_bytes
        managers = scheduler.kv_cache_manager.coordinator.single_type_managers
        groups = scheduler.kv_cache_config.kv_cache_groups
        self.groups = [
            Group(scheduler, manager, Counter(layers[int(name)] for name in group.layer_names))
            for manager, group in zip(managers, groups, strict=True)
        ]

    def read(self) -> dict[str, int]:
        """Bytes, by the names in COLUMNS."""
        total: Counter[str] = Counter()
        for group in self.groups:
            group.charge(total)
        parked = parked_references(self.scheduler)
        referenced = (total["references"] + parked) * self.block_bytes
        total["reserved"] = (total["ahead"] + parked) * self.block_bytes
        total["allocated"] = held_blocks(self.scheduler) * self.block_bytes
        total["padding"] = referenced - sum(total[cause] for cause in CAUSES)
        total["shared"] = referenced - total["allocated"]
        assert min(total.values()) >= 0, total
        return {name: total[name] for name in COLUMNS}

    def recount(self, rounding: int) -> dict[str, int]:
        """The columns that take a visit to every block."""
        cached, free = idle_blocks(self.scheduler)
        blocks = [sizes for group in self.groups for sizes in group.blocks_once()]
        filled, readable = (sum(sizes[i] for sizes in blocks) for i in (0, 1))
        return {
            "cached": cached * self.block_bytes,
            "free": free * self.block_bytes,
            "physical_payload": readable,
            "physical_out_of_window": filled - readable,
            "physical_padding": len(blocks) * self.block_bytes - filled - rounding,
            "physical_reserved": (held_blocks(self.scheduler) - len(blocks)) * self.block_bytes,
        }
