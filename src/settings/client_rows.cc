#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

constexpr Setting kClientRows[] = {
    {.name = "max-concurrency",
     .type = SettingType::kInt,
     .help = "Closed-loop clients: a request is sent when fewer than this many are open. Arrival "
             "times then give only the order, unless --request-rate is set.",
     .min = 1,
     .max = kMaxTokens},
    {.name = "max-tokens",
     .type = SettingType::kInt,
     .help = "The max_tokens of requests whose rows state none; exact gives each its true length. "
             "Default: all that the length limit leaves.",
     .min = 1,
     .max = kMaxTokens,
     .words = "exact"},
    {.name = "ignore-eos",
     .type = SettingType::kBool,
     .fallback = "false",
     .help = "The clients set ignore_eos, as benchmarks do. SGLang and LightLLM then expect every "
             "output to reach its cap."},
    {.name = "request-timeout",
     .type = SettingType::kDuration,
     .help = "A client gives up this long after sending, unless it has its last token.",
     .min = 1,
     .max = kMaxTime},
    {.name = "warmup",
     .type = SettingType::kDuration,
     .fallback = "0s",
     .help = "Leave this first part of the run out of the ledger's means and peaks, and its "
             "arrivals out of latency, hit rate, throughput and SLO attainment.",
     .max = kMaxTime},
    {.name = "slo",
     .help = "Limits on queue, ttft, tpot, stall or e2e time, such as ttft=2s,tpot=50ms.",
     .placeholder = "LIMITS",
     .commas = Commas::kLiteral},
    {.name = "seed",
     .type = SettingType::kInt,
     .fallback = "0",
     .help = "Seeds every random draw.",
     .commands = kForRun | kForCurve | kForTraceStats | kForTraceConvert | kForTraceGenerate,
     .max = 0x1p63},
};

}  // namespace

SettingArea ClientSettings() { return {"Clients and statistics", kClientRows}; }

}  // namespace kvsim::internal
