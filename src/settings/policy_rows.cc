#include "settings/table.h"

namespace kvsim::internal {
namespace {

constexpr Setting kPolicyRows[] = {
    {.name = "engine",
     .fallback = "vllm",
     .help = "A preset of an engine's policies and defaults.",
     .commands = kForRun | kForSize,
     .words = "vllm|sglang|trtllm|lightllm"},
    {.name = "admission",
     .fallback = "vllm",
     .help = "Which waiting requests start: vllm, sglang, trtllm-no-evict, trtllm-max-utilization, "
             "static-batch, lightllm, orca-max, orca-pow2, orca-oracle, or your own. A policy "
             "brings the defaults that it needs.",
     .placeholder = "NAME",
     .path = true},
    {.name = "scheduling-policy",
     .fallback = "fcfs",
     .help = "The order of the waiting queue: fcfs, priority, lpm, lof or dfs-weight.",
     .placeholder = "NAME"},
    {.name = "victim",
     .fallback = "newest",
     .help = "Which running request is preempted: newest, priority or least-generated. With "
             "--scheduling-policy priority the default is priority.",
     .placeholder = "NAME"},
    {.name = "batching",
     .fallback = "mixed",
     .help = "Whether prefill and decode share a step.",
     .words = "mixed|prefill-first"},
    {.name = "cache-style",
     .fallback = "planned",
     .help = "When blocks enter the prefix cache: once planned (vLLM), once computed "
             "(TensorRT-LLM), or as in SGLang's radix tree.",
     .words = "planned|computed|radix"},
    {.name = "eviction",
     .fallback = "lru",
     .help = "Which cached blocks go first: lru, fifo, lfu, slru or belady.",
     .commands = kForRun | kForCurve,
     .placeholder = "NAME"},
    {.name = "schedule-conservativeness",
     .type = SettingType::kReal,
     .fallback = "1",
     .help = "Scales the share of future output for which SGLang's admission leaves room.",
     .max = 1000},
    {.name = "router-token-ratio",
     .type = SettingType::kReal,
     .fallback = "0.85",
     .help =
         "LightLLM's admission counts outputs at their caps once this share of the pool is in use.",
     .max = 1},
};

}  // namespace

SettingArea PolicySettings() { return {"Policies", kPolicyRows}; }

}  // namespace kvsim::internal
