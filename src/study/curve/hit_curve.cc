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
#include "kvsim/version.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/parallel.h"
#include "study/curve/hits.h"
#include "study/deployment/deployment.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"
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

  Json Point(const std::string& eviction, Blocks capacity, Tokens hit) const {
    return {{"eviction", eviction},        {"block_size", block_size_},
            {"capacity_blocks", capacity}, {"capacity_bytes", BytesOf(capacity)},
            {"hit_tokens", HitsJson(hit)}, {"hit_rate", RateJson(hit)}};
  }

  Json Summary() const {
    const Tokens ideal = lru_.ideal_hit_tokens();
    Json reaches = Json::array();
    for (const int percent : {90, 95, 99}) {
      if (ideal == 0) break;
      const Blocks capacity = lru_.CapacityFor(CeilDiv(ideal * percent, 100));
      reaches.push_back({{"share", percent / 100.0},
                         {"capacity_blocks", capacity},
                         {"capacity_bytes", BytesOf(capacity)}});
    }
    return {{"block_size", block_size_},
            {"block_bytes", BytesOf(1)},
            {"ideal_hit_tokens", HitsJson(ideal)},
            {"ideal_hit_rate", RateJson(ideal)},
            {"lru_reaches", reaches}};
  }

  // LRU at capacities that are evenly spaced on a logarithmic axis.
  Json FineLru(Blocks from, Blocks to) const {
    constexpr int kSpaces = 96;
    const auto low = static_cast<double>(std::max<Blocks>(from, 1));
    const double ratio = std::max(1.0, static_cast<double>(to) / low);
    std::set<Blocks> capacities;
    for (int i = 0; i <= kSpaces; ++i) {
      capacities.insert(std::llround(low * std::pow(ratio, static_cast<double>(i) / kSpaces)));
    }
    Json points = Json::array();
    for (const Blocks size : capacities) points.push_back(Point("lru", size, lru_.HitTokens(size)));
    return points;
  }

 private:
  Json BytesOf(Blocks blocks) const {
    return block_bytes_
               ? NumberJson(static_cast<double>(blocks) * static_cast<double>(*block_bytes_))
               : Json();
  }
  Json HitsJson(Tokens hit) const { return knows_hits_ ? Json(hit) : Json(); }
  Json RateJson(Tokens hit) const {
    return knows_hits_ ? Json(static_cast<double>(hit) / static_cast<double>(prompt_tokens_))
                       : Json();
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
  const Tokens asked = settings.Int("block-size");
  return {settings.IsGiven("block-size") ? asked : trace.block_size.value_or(asked)};
}

std::optional<Paging> PagingIfNamed(const Settings& settings) {
  const auto has = [&](std::string_view name) { return settings.Has(name); };
  if (std::ranges::none_of(kUniformModelSettings, has) && !has("model")) return {};
  Settings usual = settings;  // bytes per token do not depend on the block size
  return PageLayout(ModelOf(settings), PlacementOf(usual.Unset("block-size")));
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

Json PointsOf(const Trace& trace, const std::vector<CurveTask>& tasks,
              const BatchOptions& options) {
  Json::array_t points(tasks.size());
  const bool all_cheap =
      std::ranges::all_of(tasks, [](const CurveTask& task) { return *task.eviction == "lru"; });
  ParallelFor(tasks.size(), all_cheap ? 1 : options.threads, [&](std::size_t i) {
    if (options.replay.on_progress) options.replay.on_progress(0);
    const auto& [curve, eviction, capacity] = tasks[i];
    const Tokens hit = *eviction == "lru"
                           ? curve->lru().HitTokens(capacity)
                           : CurveHits(trace, {curve->block_size(), *eviction, {capacity}})[0];
    points[i] = curve->Point(*eviction, capacity, hit);
  });
  return points;
}

Json CurveWarnings(const Trace& trace, const Settings& settings, Tokens finest_block) {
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
  return warnings;
}

Json CurveAssumptions(const Trace& trace, const std::optional<Paging>& paging) {
  Json notes = trace.assumptions;
  const auto is_full = [](const Payload& layers) { return layers.retention == Retention::kFull; };
  if (paging && !std::ranges::all_of(paging->payloads, is_full)) {
    notes.push_back(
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
  const std::optional<Paging> paging = PagingIfNamed(settings);
  const auto trace = ShapeTrace(source.For(settings), ShapeOptionsOf(settings));
  const auto block_sizes = WithoutRepeats(CurveBlockSizes(query, settings, *trace));
  const auto evictions = WithoutRepeats(query.evictions);
  std::vector<BlockCurve> curves;
  curves.reserve(block_sizes.size());
  for (const Tokens size : block_sizes) curves.emplace_back(*trace, size, paging);

  HitCurveResult result;
  Json summaries = Json::array();
  std::vector<CurveTask> tasks;
  for (const BlockCurve& curve : curves) {
    std::set<Blocks> capacities = curve.CapacitiesIn(query);
    if (capacities.empty()) capacities = SpanningCapacities(curves, curve.block_size());
    for (const std::string& eviction : evictions) {
      for (const Blocks capacity : capacities) tasks.push_back({&curve, &eviction, capacity});
    }
    if (tasks.size() > kMaxGridCells) Fail("the lists make over %d points", kMaxGridCells);
    summaries.push_back(curve.Summary());
    const Blocks enough = curve.Enough();
    result.fine_lru.push_back(curve.FineLru(std::min(*capacities.begin(), enough / 64),
                                            std::max(*capacities.rbegin(), enough)));
  }

  const Json lists = {{"block-size", block_sizes}, {"eviction", evictions}};
  Json effective = settings.ToJson(kForCurve);
  effective.update(lists);
  result.summary = {{"version", Version()},
                    {"warnings", CurveWarnings(*trace, settings, std::ranges::min(block_sizes))},
                    {"assumptions", CurveAssumptions(*trace, paging)},
                    {"settings", effective},
                    {"trace", ToJson(TraceOrigin(*trace))},
                    {"ideal_hit_tokens", summaries[0]["ideal_hit_tokens"]},
                    {"curves", summaries},
                    {"points", PointsOf(*trace, tasks, options)}};

  Json flags = GivenFlags(settings);
  flags.update(lists);
  flags.update({{"capacity-blocks", query.capacity_blocks}, {"capacity", query.capacity_bytes}});
  result.command = ShellCommand("curve", trace->files, flags);
  return result;
}

}  // namespace kvsim
