#include "kvsim/hit_curve.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/parallel.h"
#include "study/curve/curve_json.h"
#include "study/curve/hits.h"
#include "study/deployment/deployment.h"
#include "study/trace/stats.h"
#include "study/trace/workload.h"
#include "trace/arrivals.h"

namespace kvsim {

using namespace internal;

namespace {

// The trace at one block size.
class BlockCurve {
 public:
  // A stored block holds every layer's part of its tokens, and one copy of any state.
  BlockCurve(const Trace& trace, Tokens block_size, const std::optional<Paging>& paging)
      : lru_(trace, block_size), block_size_(block_size), knows_hits_(trace.knows_sharing) {
    for (const Request& request : trace.requests) prompt_tokens_ += request.prompt;
    if (paging) block_bytes_ = paging->token_bytes * block_size + paging->state_bytes;
  }

  const LruCurve& lru() const { return lru_; }
  Tokens block_size() const { return block_size_; }
  // The capacity past which LRU gains nothing.
  Blocks Enough() const { return lru_.CapacityFor(lru_.ideal_hit_tokens()); }

  std::set<Blocks> CapacitiesIn(const HitCurveQuery& query) const {
    std::set<Blocks> capacities(query.capacity_blocks.begin(), query.capacity_blocks.end());
    for (const Bytes bytes : query.capacity_bytes) {
      if (!block_bytes_) Fail("--capacity needs a --model; or give --capacity-blocks");
      capacities.insert(bytes / *block_bytes_);
    }
    const Blocks most = kMaxPoolBytes / block_bytes_.value_or(block_size_);
    if (!capacities.empty() && *capacities.rbegin() > most) {
      Fail("a cache can have at most %s of this size", FormatCount(most, "block"));
    }
    return capacities;
  }

  CurvePoint Point(const std::string& eviction, Blocks capacity, Tokens hit) const {
    return {.eviction = eviction,
            .block_size = block_size_,
            .capacity_blocks = capacity,
            .capacity_bytes = BytesOf(capacity),
            .hit_tokens = KnownHits(hit),
            .hit_rate = RateOf(hit)};
  }

  // Its fine line spans `capacities`, and the whole rise.
  BlockSizeCurve Summary(const std::set<Blocks>& capacities) const {
    const Tokens ideal = lru_.ideal_hit_tokens();
    BlockSizeCurve curve{.block_size = block_size_,
                         .block_bytes = BytesOf(1),
                         .ideal_hit_tokens = KnownHits(ideal),
                         .ideal_hit_rate = RateOf(ideal),
                         .fine_lru = FineLru(std::min(*capacities.begin(), Enough() / 64),
                                             std::max(*capacities.rbegin(), Enough()))};
    for (const int percent : {90, 95, 99}) {
      if (ideal == 0) break;
      const Blocks capacity = lru_.CapacityFor(CeilDiv(ideal * percent, 100));
      curve.lru_reaches.push_back({percent / 100.0, capacity, BytesOf(capacity)});
    }
    return curve;
  }

 private:
  // LRU at capacities that are evenly spaced on a logarithmic axis.
  std::vector<CurvePoint> FineLru(Blocks from, Blocks to) const {
    constexpr int kSpaces = 96;
    const auto low = static_cast<double>(std::max<Blocks>(from, 1));
    const double ratio = std::max(1.0, static_cast<double>(to) / low);
    std::set<Blocks> capacities;
    for (int i = 0; i <= kSpaces; ++i) {
      capacities.insert(std::llround(low * std::pow(ratio, static_cast<double>(i) / kSpaces)));
    }
    std::vector<CurvePoint> points;
    points.reserve(capacities.size());
    for (const Blocks size : capacities) points.push_back(Point("lru", size, lru_.HitTokens(size)));
    return points;
  }

  std::optional<double> BytesOf(Blocks blocks) const {
    if (!block_bytes_) return std::nullopt;
    return static_cast<double>(blocks) * static_cast<double>(*block_bytes_);
  }
  std::optional<Tokens> KnownHits(Tokens hit) const {
    return knows_hits_ ? std::optional(hit) : std::nullopt;
  }
  std::optional<double> RateOf(Tokens hit) const {
    if (!knows_hits_) return std::nullopt;
    return static_cast<double>(hit) / static_cast<double>(prompt_tokens_);
  }

  LruCurve lru_;
  Tokens block_size_;
  bool knows_hits_;
  Tokens prompt_tokens_ = 0;
  std::optional<Bytes> block_bytes_;
};

std::vector<Tokens> CurveBlockSizes(const HitCurveQuery& query, const Settings& settings,
                                    const Trace& trace) {
  if (!query.block_sizes.empty()) return query.block_sizes;
  const Tokens asked = settings.Get(kSetting.block_size);
  return {settings.IsGiven(kSetting.block_size) ? asked : trace.block_size.value_or(asked)};
}

// Also says in `description` what the bytes are of.
std::optional<Paging> PagingIfNamed(const Settings& settings, std::string& description) {
  const auto has = [&](std::string_view name) { return settings.Has(name); };
  if (std::ranges::none_of(kUniformModelSettings, has) && !has(kSetting.model)) return {};
  Settings usual = settings;  // bytes per token do not depend on the block size
  const Layout layout = ModelOf(settings);
  const PagingOptions placement = PlacementOf(usual.Unset(kSetting.block_size));
  const int gpus = placement.tensor_parallel_size * placement.pipeline_parallel_size;
  description = absl::StrFormat("%s on %s%s", layout.name, FormatCount(gpus, "GPU"),
                                gpus > 1 ? "; bytes are those of each GPU" : "");
  return PageLayout(layout, placement);
}

// Ten sizes, each twice the last, that hold the same tokens at every block size.
std::set<Blocks> SpanningCapacities(const std::vector<BlockCurve>& curves, Tokens block_size) {
  Tokens enough = 1;
  for (const BlockCurve& curve : curves) {
    enough = std::max(enough, curve.Enough() * curve.block_size());
  }
  const auto top = static_cast<Tokens>(std::bit_ceil(static_cast<std::uint64_t>(enough)));
  std::set<Blocks> capacities;
  for (int i = 0; i < 10; ++i) capacities.insert(CeilDiv(top, block_size << i));
  return capacities;
}

struct CurveTask {
  const BlockCurve* curve;
  const std::string* eviction;
  Blocks capacity;
};

std::vector<CurvePoint> PointsOf(const Trace& trace, const std::vector<CurveTask>& tasks,
                                 const BatchOptions& options) {
  std::vector<CurvePoint> points(tasks.size());
  const bool all_cheap =
      std::ranges::all_of(tasks, [](const CurveTask& task) { return *task.eviction == "lru"; });
  ParallelFor(tasks.size(), all_cheap ? 1 : options.threads, [&](std::size_t i) {
    if (options.replay.on_progress) options.replay.on_progress(0);
    const auto& [curve, eviction, capacity] = tasks[i];
    const Tokens size = curve->block_size();
    const Tokens hit = *eviction == "lru"    ? curve->lru().HitTokens(capacity)
                       : *eviction == "fifo" ? FifoHits(trace, size, capacity)
                                             : PoolHits(trace, size, *eviction, capacity);
    points[i] = curve->Point(*eviction, capacity, hit);
  });
  return points;
}

std::vector<std::string> CurveWarnings(const Trace& trace, const Settings& settings,
                                       const std::optional<Paging>& paging, Tokens finest_block) {
  std::vector<std::string> warnings = settings.warnings();
  warnings.insert(warnings.end(), trace.warnings.begin(), trace.warnings.end());
  if (!trace.knows_sharing) {
    warnings.emplace_back(
        "the trace does not show which prompts share a prefix, so the hit rate is unknown; "
        "--shared-prefix-tokens states a common one");
  } else if (finest_block < trace.block_size.value_or(0)) {
    warnings.push_back(absl::StrFormat(
        "the trace is hashed at %d tokens and cannot show sharing finer than that, so smaller "
        "blocks may hit more than is shown",
        *trace.block_size));
  }
  const bool has_wide_blocks = paging && (paging->state_bytes > 0 ||
                                          settings.Get(kSetting.decode_context_parallel_size) > 1);
  if (has_wide_blocks && finest_block < paging->alignment) {
    warnings.push_back(absl::StrFormat(
        "by default, vLLM's hits on this deployment end at multiples of %1$d tokens; --block-size "
        "%1$d gives that curve",
        paging->alignment));
  }
  return warnings;
}

std::vector<std::string> CurveAssumptions(const Trace& trace, const std::optional<Paging>& paging) {
  std::vector<std::string> notes = trace.assumptions;
  const auto is_full = [](const Payload& layers) { return layers.retention == Retention::kFull; };
  if (paging && !std::ranges::all_of(paging->payloads, is_full)) {
    notes.emplace_back(
        "a stored block holds every layer's part, whatever its window, and a copy of any state; an "
        "engine may keep less");
  }
  return notes;
}

// In the order of their first appearance.
template <typename T>
std::vector<T> WithoutRepeats(std::vector<T> values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
  return values;
}

}  // namespace

HitCurveResult HitCurve(TraceSource source, const Settings& settings, const HitCurveQuery& query,
                        const BatchOptions& options) {
  HitCurveResult result;
  HitCurves& found = result.findings;
  const std::optional<Paging> paging = PagingIfNamed(settings, found.deployment);
  const auto trace = ShapeTrace(source.For(settings), ShapeOptionsOf(settings));
  const auto block_sizes = WithoutRepeats(CurveBlockSizes(query, settings, *trace));
  const auto evictions = WithoutRepeats(query.evictions);
  std::vector<BlockCurve> curves;
  curves.reserve(block_sizes.size());
  for (const Tokens size : block_sizes) curves.emplace_back(*trace, size, paging);

  std::vector<CurveTask> tasks;
  for (const BlockCurve& curve : curves) {
    std::set<Blocks> capacities = curve.CapacitiesIn(query);
    if (capacities.empty()) capacities = SpanningCapacities(curves, curve.block_size());
    for (const std::string& eviction : evictions) {
      for (const Blocks capacity : capacities) tasks.push_back({&curve, &eviction, capacity});
    }
    if (tasks.size() > kMaxGridCells) Fail("the lists make over %d points", kMaxGridCells);
    found.curves.push_back(curve.Summary(capacities));
    result.fine_lru.push_back(ToJson(found.curves.back().fine_lru));
  }
  found.trace = TraceOrigin(*trace);
  found.warnings = CurveWarnings(*trace, settings, paging, std::ranges::min(block_sizes));
  found.assumptions = CurveAssumptions(*trace, paging);
  found.evictions = evictions;
  found.points = PointsOf(*trace, tasks, options);

  const Json lists = {{"block-size", block_sizes}, {"eviction", evictions}};
  Json effective = settings.ToJson(kForCurve);
  effective.update(lists);
  result.summary = CurveJson(found, std::move(effective));

  Json flags = GivenFlags(settings);
  flags.update(lists);
  flags.update({{"capacity-blocks", query.capacity_blocks}, {"capacity", query.capacity_bytes}});
  result.command = ShellCommand("curve", trace->files, flags);
  return result;
}

}  // namespace kvsim
