#include "absl/strings/str_cat.h"
#include "kvsim/test_cases.h"
#include "kvsim/trace_builder.h"
#include "settings/rows.h"

namespace kvsim::testing {

std::shared_ptr<const Trace> MakeTrace(const std::vector<Send>& sends) {
  TraceBuilder builder;
  for (const Send& send : sends) {
    const TokenSpan prefix = {.id = send.prefix, .end = send.shared};
    for (std::int64_t i = 0; i < send.count; ++i) {
      builder.Add({.time = send.at_ms + send.every_ms * static_cast<double>(i),
                   .prompt = send.prompt,
                   .output = send.output,
                   .max_tokens = send.max_tokens,
                   .priority = send.priority,
                   .spans = {&prefix, send.shared > 0 ? 1U : 0U}});
    }
  }
  Trace trace = builder.Finish();
  trace.knows_sharing = true;
  return std::make_shared<const Trace>(std::move(trace));
}

Settings SmallEngine(Blocks blocks) {
  Settings settings;
  settings.Set(internal::kSetting.layers, "1")
      .Set(internal::kSetting.kv_heads, "1")
      .Set(internal::kSetting.head_dim, "64")
      .Set(internal::kSetting.block_size, "16");
  settings.Set(internal::kSetting.num_gpu_blocks_override, absl::StrCat(blocks + 1));
  settings.Set(internal::kSetting.step_time, absl::StrCat("linear:", 10 * kMillisecond, ",0,0"));
  return settings;
}

}  // namespace kvsim::testing
