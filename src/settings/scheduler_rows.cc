#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

constexpr Setting kSchedulerRows[] = {
    {.name = "max-num-batched-tokens",
     .type = SettingType::kInt,
     .fallback = "8192",
     .help = "The most tokens in one step. With --gpu or --gpu-memory the default is that of vllm "
             "serve on such a GPU.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = 20 * kMaxTokens},
    {.name = "max-num-seqs",
     .type = SettingType::kInt,
     .fallback = "1024",
     .help = "The most requests that run at once. Its default follows the GPU too.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = kMaxTokens},
    {.name = "performance-mode",
     .fallback = "balanced",
     .help = "As in vLLM: throughput doubles those two defaults.",
     .commands = kForRun | kForSize,
     .words = "balanced|interactivity|throughput"},
    {.name = "enable-prefix-caching",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Share and keep the blocks of common prefixes.",
     .commands = kForRun | kForSize},
    {.name = "enable-chunked-prefill",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Split a prompt over steps.",
     .commands = kForRun | kForSize},
    {.name = "async-scheduling",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Plan a step before the one ahead of it has ended.",
     .commands = kForRun | kForSize},
    {.name = "long-prefill-token-threshold",
     .type = SettingType::kInt,
     .fallback = "0",
     .help = "The most tokens of one request in a step; 0 is no cap.",
     .max = kMaxTokens},
    {.name = "watermark",
     .type = SettingType::kReal,
     .fallback = "0",
     .help = "The share of the pool that admission leaves available.",
     .max = 1},
    {.name = "scheduler-reserve-full-isl",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Admit a request only if its whole prompt fits, not just its first chunk."},
    {.name = "prefix-cache-retention-interval",
     .type = SettingType::kInt,
     .fallback = "0",
     .help = "Sliding and state layers keep a prefix reusable every this many tokens. 0 keeps only "
             "the ends of prompts and the points where they fork; None keeps all.",
     .max = kMaxTokens,
     .words = "None"},
    {.name = "ignore-unmodelled",
     .type = SettingType::kBool,
     .fallback = "false",
     .help = "Go on without the flags in --serve, or in a YAML file, that kvsim does not model.",
     .commands = kForRun | kForSize | kForCurve},
    {.name = "fast-path",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Skip over steady decoding. Results are the same without it."},
};

}  // namespace

SettingArea SchedulerSettings() { return {"Scheduler", kSchedulerRows}; }

}  // namespace kvsim::internal
