"""What is believed of each constant before the measurements: its value, and how firmly.

A spread is the standard deviation of the logarithm. A constant that no point informs keeps its
value here, which for a factor is nearly always 1.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    group: str
    name: str
    value: float
    spread: float


BASE = {
    "weight_read_share": (0.85, 0.1),
    "expert_read_share": (0.85, 0.1),
    "cache_read_share": (0.85, 0.1),
    "dense_compute_share": (0.7, 0.3),
    "expert_compute_share": (0.6, 0.5),
    "attention_compute_share": (0.6, 0.4),
    "link_share": (0.6, 0.4),
    "pcie_gb_per_s": (20, 0.3),
    "step_us": (300, 0.7),
    "layer_us": (35, 0.5),
    "routed_expert_us": (3, 0.7),
    "mixer_us": (30, 0.7),
    "collective_us": (6, 0.5),
    "sample_us": (4, 1),
    "activation_passes": (15, 0.7),
    "expert_activation_passes": (3, 0.7),
    "launch_layer_us": (400, 0.7),
    "launch_experts_more": (0.5, 0.7),
    "plan_us": (1000, 0.5),
    "plan_sequence_us": (10, 1),
    "request_us": (6000, 0.4),
    "prompt_token_us": (3, 0.7),
}

# The groups of one kind, and the spreads of the factors that each of them has.
FACTORS = {
    ("ampere", "ada", "hopper", "blackwell", "cdna"): {
        "weight_read_share": 0.05,
        "cache_read_share": 0.08,
        "dense_compute_share": 0.15,
        "expert_compute_share": 0.3,
        "layer_us": 0.2,
        "routed_expert_us": 0.3,
        "launch_layer_us": 0.3,
    },
    ("pcie", "geforce"): {
        "weight_read_share": 0.07,
        "cache_read_share": 0.07,
        "dense_compute_share": 0.15,
        "attention_compute_share": 0.15,
    },
    ("capped",): {"dense_compute_share": 0.15, "attention_compute_share": 0.15},
    ("fp8", "fp4", "weight-only"): {"dense_compute_share": 0.3},
    ("vllm", "sglang", "trtllm"): {
        "routed_expert_us": 0.15,
        "sample_us": 0.5,
        "launch_layer_us": 0.6,
    },
}

# A card whose tensor cores are capped has the power to reach nearly all of its rating.
FACTOR_VALUES = {
    (group, name): 1.55
    for group in ("capped", "geforce")
    for name in ("dense_compute_share", "attention_compute_share")
}

PRIORS = [Prior("base", name, *belief) for name, belief in BASE.items()] + [
    Prior(group, name, FACTOR_VALUES.get((group, name), 1), spread)
    for groups, spreads in FACTORS.items()
    for group in groups
    for name, spread in spreads.items()
]
