// The settings of the host tier and replicas.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct FleetRows {
  RealSetting kv_offloading_size{
      {.name = "kv-offloading-size",
       .fallback = "0",
       .help = "A host tier of this many GiB for each replica, summed over its GPUs as in vLLM.",
       .max = kMaxPoolBytes >> 30,
       .placeholder = "GIB"}};
  SizeSetting kv_offloading_bandwidth{
      {.name = "kv-offloading-bandwidth",
       .fallback = "25GB",
       .help = "The bytes per second that each GPU loads from the host.",
       .min = 1e6}};
  IntSetting replicas{{.name = "replicas",
                       .fallback = "1",
                       .help = "Engines behind one router, each with a pool of its own.",
                       .commands = kForRun | kForSize,
                       .min = 1,
                       .max = 4096,
                       .one_for_both_sides = true}};
  TextSetting router{
      {.name = "router",
       .fallback = "round-robin",
       .help = "Where a request goes: round-robin, least-loaded, session, dynamo or sglang.",
       .placeholder = "NAME"}};
  IntSetting prefill_replicas{{.name = "prefill-replicas",
                               .fallback = "0",
                               .help = "Disaggregates: so many further engines compute the "
                                       "prompts, and --replicas then decode. "
                                       "--prefill.SETTING gives what differs for them.",
                               .commands = kForRun | kForSize,
                               .max = 4096,
                               .one_for_both_sides = true}};
  SizeSetting kv_transfer_bandwidth{
      {.name = "kv-transfer-bandwidth",
       .fallback = "50GB",
       .help = "The bytes per second that each GPU moves between prefill and decode engines.",
       .min = 1,
       .one_for_both_sides = true}};
};

}  // namespace kvsim::internal
