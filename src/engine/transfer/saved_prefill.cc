#include "engine/transfer/saved_prefill.h"

#include <algorithm>
#include <cstdint>

namespace kvsim::internal {
namespace {

// The step time that computing the tokens from `from` to `to` takes, alone and in equal chunks.
double PrefillTime(const EngineConfig& config, TokenCount from, TokenCount to) {
  const Paging& paging = config.cache.paging;
  const ByteCount read = (from > 0 ? paging.LogicalBytes(from) : 0) + paging.LogicalBytes(to);
  const std::int64_t steps = CeilDiv(to - from, config.scheduler.max_num_batched_tokens);
  const auto time_of = [&](TokenCount chunk) {
    return config.step_time.OfBatch(
        {.tokens = chunk,
         .attention = static_cast<double>(chunk) * static_cast<double>(read) / 2,
         .prefills = true,
         .sequences = 1});
  };
  const std::int64_t longer = (to - from) % steps;
  return static_cast<double>(steps - longer) * time_of((to - from) / steps) +
         static_cast<double>(longer) * time_of((to - from) / steps + 1);
}

}  // namespace

void CountLoadedPrefix(const EngineConfig& config, TokenCount from, TokenCount to,
                       TokenCount length, HostTraffic& traffic) {
  const double saved = PrefillTime(config, from, length) - PrefillTime(config, to, length);
  Nanos& total = traffic.prefill_time_saved;
  total += static_cast<Nanos>(std::clamp(saved, 0.0, static_cast<double>(kMaxTime - total)));
}

}  // namespace kvsim::internal
