"""Reads the byte ledger off vLLM's block tables."""

import bisect
from collections import Counter
from typing import Any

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


def charge(
    total: dict[str, int], table: list[Any], block: int, layers: Counter[Layer], computed: int
) -> int:
    """Adds one block table to `total`; returns how many blocks it holds."""
    if next(iter(layers)).kind == "state":
        held = sum(not entry.is_null for entry in table)
        state = sum(layer.bytes * count for layer, count in layers.items())
        total["logical"] += state
        total["out_of_window"] += (held - 1) * state
        return held
    dropped = bisect.bisect(table, False, key=lambda entry: not entry.is_null)
    for layer, count in layers.items():
        live, unit = layer.live_tokens(computed), layer.token_bytes * count
        total["logical"] += live * unit
        total["out_of_window"] += (computed - dropped * block - live) * unit
        total["rounding"] += (len(table) * block - computed) * unit
    return len(table) - dropped


class Ledger:
    def __init__(self, scheduler: Any, layers: list[Layer], block_bytes: int) -> None:
        self.scheduler, self.block_bytes = scheduler, block_bytes
        managers = scheduler.kv_cache_manager.coordinator.single_type_managers
        groups = scheduler.kv_cache_config.kv_cache_groups
        self.groups = [
            (manager, Counter(layers[int(name)] for name in group.layer_names))
            for manager, group in zip(managers, groups, strict=True)
        ]

    def read(self) -> dict[str, int]:
        """Bytes, by the names in COLUMNS."""
        total = dict.fromkeys(COLUMNS, 0)
        referenced = 0
        for manager, layers in self.groups:
            for request in self.scheduler.running:
                table = manager.req_to_blocks[request.request_id]
                held = charge(total, table, manager.block_size, layers, request.num_computed_tokens)
                referenced += held * self.block_bytes
            for request in self.scheduler.kv_holding_waiting:
                table = manager.req_to_blocks[request.request_id]
                loading = sum(not entry.is_null for entry in table) * self.block_bytes
                total["reserved"] += loading
                referenced += loading
        total["allocated"] = held_blocks(self.scheduler) * self.block_bytes
        total["padding"] = referenced - sum(total[cause] for cause in CAUSES)
        total["shared"] = referenced - total["allocated"]
        assert min(total.values()) >= 0, total
        return total

    def read_idle(self) -> dict[str, int]:
        cached, free = idle_blocks(self.scheduler)
        return {"cached": cached * self.block_bytes, "free": free * self.block_bytes}
