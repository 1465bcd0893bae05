#include "study/fit/target.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "settings/table.h"
#include "study/batch/paged_model.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

// The blocks that the fullest replica used at most, and the one that is never used.
double BlocksUsed(const RunSummary& run) {
  Bytes peak = run.replicas.empty() ? run.ledger.peak[kAllocated] : 0;
  for (const EngineMetrics& replica : run.replicas) {
    peak = std::max(peak, replica.ledger.peak[kAllocated]);
  }
  return static_cast<double>(peak) / static_cast<double>(run.pool.block_bytes) + 1;
}

// How many times as long the engine took as the requests took to arrive. Under a growing queue,
// the last to arrive waits for about the difference.
double Overload(const RunSummary& run) {
  const auto took = static_cast<double>(run.simulated_ns);
  const double waited = run.latency.queue_ms.max.value_or(0) * kMillisecond;
  return run.queue_growing && waited < took ? took / (took - waited) : 1;
}

}  // namespace

Sought SoughtBy(std::string_view setting) {
  if (setting == kSetting.num_gpu_blocks_override.name ||
      setting == kSetting.kv_cache_memory_bytes.name) {
    return Sought::kPool;
  }
  if (setting == kSetting.replicas.name || setting == kSetting.prefill_replicas.name)
    return Sought::kReplicas;
  if (setting == kSetting.rate_scale.name) return Sought::kLoad;
  Fail(
      "--find must be kv-cache-memory-bytes, num-gpu-blocks-override, replicas, prefill-replicas "
      "or rate-scale, got \"%s\"",
      setting);
}

std::string SoughtText(std::string_view setting, double value, Bytes block_bytes) {
  const Sought sought = SoughtBy(setting);
  if (sought == Sought::kLoad) return NumberText(value) + "x the rate";
  const std::int64_t count = std::llround(value);
  if (sought == Sought::kReplicas) {
    return FormatCount(count, setting == kSetting.replicas.name ? "replica" : "prefill replica");
  }
  const Blocks blocks =
      setting == kSetting.kv_cache_memory_bytes.name ? count / block_bytes : count;
  return absl::StrFormat("%s (%s)", FormatBytes(blocks * block_bytes),
                         FormatCount(blocks, "block"));
}

FitTarget FitTarget::For(std::string setting, Job job, const Policies& policies) {
  FitTarget target{.setting = std::move(setting), .job = std::move(job)};
  Settings& settings = target.job.settings;
  switch (SoughtBy(target.setting)) {
    case Sought::kReplicas: {
      constexpr std::int64_t kMostRanks = 1024;
      const std::int64_t most = std::min(std::ssize(target.job.trace->requests),
                                         kMostRanks / settings.Get(kSetting.data_parallel_size));
      target.dial = {.safest = std::max<double>(most, 1), .boldest = 1, .start = 1};
      break;
    }
    case Sought::kLoad:
      if (settings.Has(kSetting.max_concurrency) && !settings.Has(kSetting.request_rate) &&
          target.job.trace->clock != TraceClock::kPaced) {
        Fail("closed-loop clients ignore --rate-scale; drop --max-concurrency, or compare a list");
      }
      target.dial = {.safest = 0.001, .boldest = 1000, .start = 1, .whole = false};
      break;
    case Sought::kPool: {
      settings.Unset(kSetting.num_gpu_blocks_override).Unset(kSetting.kv_cache_memory_bytes);
      const auto block_bytes =
          static_cast<double>(PagedModelOf(target.job, policies).paging.block_bytes);
      if (target.setting == kSetting.kv_cache_memory_bytes.name) target.unit = block_bytes;
      const double most = std::min(0x1p30, std::floor(0x1p50 / block_bytes));
      target.dial = {.safest = most, .boldest = 1, .start = most};
      break;
    }
  }
  return target;
}

Job FitTarget::JobAt(double point, double slowdown) const {
  Job at = job;
  Settings& settings = at.settings;
  settings.Set(setting, NumberText(ValueAt(point)));
  if (slowdown == 1) return at;
  const std::string scale(kSetting.step_time_scale.name);
  for (const std::string& name : {scale, std::string(kPrefillScope) + scale}) {
    const std::optional<double> given =
        settings.Has(name) ? ParseReal(settings.ToText(name)) : std::nullopt;
    if (given) settings.Set(name, ExactReal(*given * slowdown));
  }
  return at;
}

void FitTarget::AimBy(const RunSummary& run) {
  switch (SoughtBy(setting)) {
    case Sought::kPool:
      dial.start = dial.Snap(BlocksUsed(run));
      break;
    case Sought::kReplicas:
      dial.start = dial.Snap(std::ceil(Overload(run)));
      break;
    case Sought::kLoad:
      dial.start = dial.Snap(1 / Overload(run));
      break;
  }
}

}  // namespace kvsim::internal
