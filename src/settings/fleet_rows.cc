#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

constexpr Setting kFleetRows[] = {
    {.name = "kv-offloading-size",
     .type = SettingType::kReal,
     .fallback = "0",
     .help = "A host tier of this many GiB for each replica, summed over its GPUs as in vLLM.",
     .max = kMaxPoolBytes >> 30,
     .placeholder = "GIB"},
    {.name = "kv-offloading-bandwidth",
     .type = SettingType::kSize,
     .fallback = "25GB",
     .help = "The bytes per second that each GPU loads from the host.",
     .min = 1e6},
    {.name = "replicas",
     .type = SettingType::kInt,
     .fallback = "1",
     .help = "Engines behind one router, each with a pool of its own.",
     .min = 1,
     .max = 4096},
    {.name = "router",
     .fallback = "round-robin",
     .help = "Where a request goes: round-robin, least-loaded, session, dynamo or sglang.",
     .placeholder = "NAME"},
};

}  // namespace

SettingArea FleetSettings() { return {"Host tier and replicas", kFleetRows}; }

}  // namespace kvsim::internal
