// The settings that go with --serve.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct ServerRows {
  IntSetting logged_kv_tokens{{.name = "logged-kv-tokens",
                               .help = "Size the pool by the tokens that the engine logs: vLLM's "
                                       "\"GPU KV cache size\" or SGLang's max_total_num_tokens.",
                               .commands = kForRun | kForSize,
                               .min = 1,
                               .max = kMaxPoolBytes}};
};

}  // namespace kvsim::internal
