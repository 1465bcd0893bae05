#include "study/compare/caveats.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/batch/paged_model.h"
#include "study/metric/turning_away.h"
#include "study/trace/workload.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

using Mark = ComparedRun::Mark;

// The requests not served whole, and of those the ones not served at all.
std::pair<std::int64_t, std::int64_t> TurnedAway(const RunSummary& run) {
  const std::int64_t unfinished = run.requests.total - run.requests.finished;
  return {unfinished, unfinished - run.requests.truncated};
}

bool KeepsEveryToken(const Job& job, const Policies& policies) {
  const Layout layout = PagedModelOf(job, policies).layout;
  return std::ranges::all_of(layout.layers, [](const Layer& layer) {
    return std::ranges::count(layer, Retention::kFull, &LayerCache::retention) == std::ssize(layer);
  });
}

// IdealHitTokens of the jobs' traces. Most rows have the same load, so it is shaped once for them.
class IdealHits {
 public:
  Tokens Of(const Job& job, Tokens block_size) {
    const ShapeOptions load = ShapeOptionsOf(job.settings);
    if (job.trace != source_ || load != load_) {
      shaped_ = ShapeForReplay(job.trace, job.settings);
      source_ = job.trace;
      load_ = load;
      by_block_size_.clear();
    }
    const auto [found, is_new] = by_block_size_.try_emplace(block_size);
    if (is_new) found->second = IdealHitTokens(*shaped_, block_size);
    return found->second;
  }

 private:
  std::shared_ptr<const Trace> source_;
  ShapeOptions load_;
  std::shared_ptr<const Trace> shaped_;
  std::map<Tokens, Tokens> by_block_size_;
};

// Two prompts that part within a hashed block may share all but its last token. This is the most
// that whole blocks of those tokens could add to the hit rate, if every request had such a hit.
// Windows and state are kept only at some positions, so there a few tokens more can gain a whole
// prefix, and the bound starts from the hits of an unlimited cache.
std::optional<double> UnseenHitRate(const RunSummary& run, const Job& job, const Policies& policies,
                                    IdealHits& ideal_hits) {
  if (!run.prefix.hit_rate || !run.resolution_tokens) return std::nullopt;
  if (!run.settings.Get(kSetting.enable_prefix_caching)) return 0.0;
  const Tokens hashed = *run.resolution_tokens;
  const Tokens block = run.pool.block_size;
  const Tokens unseen = RoundDown(block - std::gcd(block, hashed) + hashed - 1, block);
  if (unseen == 0) return 0.0;
  const auto served = static_cast<double>(run.requests.total - run.requests.rejected);
  const auto prompt = static_cast<double>(run.tokens.prompt);
  const double seen = *run.prefix.hit_rate;
  double missed = 0;
  if (!KeepsEveryToken(job, policies)) {
    const Tokens ideal = ideal_hits.Of(job, block);
    missed = std::max(0.0, static_cast<double>(ideal) / prompt - seen);
  }
  return std::min(1 - seen, missed + served * static_cast<double>(unseen) / prompt);
}

// What keeps a real server from running as the row did.
void MarkUndeployable(const Job& job, const RunSummary& run, const Policies& policies,
                      ComparedRun& row) {
  const Settings& settings = run.settings;
  if (std::ranges::count(row.varied, kSetting.block_size.name, &Varied::name) > 0) {
    const std::string refusal = BlockSizeRefusal(job, policies);
    if (!refusal.empty()) row.marks[Mark::kBackend] = refusal;
  }
  const auto has_oracle = [&](const Settings& side) {
    return side.Is(kSetting.eviction, "belady") ||
           policies.Admission(side.Get(kSetting.admission)).oracle;
  };
  if (has_oracle(settings) || (run.prefill && has_oracle(PrefillSide(settings)))) {
    row.marks[Mark::kOracle] = "knows the future";
  }
}

}  // namespace

void MarkRuns(std::span<const Job> jobs, const Policies& policies, std::span<ComparedRun> runs) {
  IdealHits ideal_hits;
  std::pair fewest(kNever, kNever);  // turned away by a row that can be deployed
  for (std::size_t i = 0; i < runs.size(); ++i) {
    ComparedRun& row = runs[i];
    if (!row.run) {
      row.marks[Mark::kError] = "cannot start";
      continue;
    }
    const RunSummary& run = *row.run;
    MarkUndeployable(jobs[i], run, policies, row);
    if (!row.marks.contains(Mark::kBackend) && !row.marks.contains(Mark::kOracle)) {
      fewest = std::min(fewest, TurnedAway(run));
    }
    if (run.queue_growing) row.marks[Mark::kOverloaded] = "the queue keeps growing";
    row.unseen_hit_rate = UnseenHitRate(run, jobs[i], policies, ideal_hits);
  }
  for (ComparedRun& row : runs) {
    if (row.run && TurnedAway(*row.run) > fewest) {
      row.marks[Mark::kTurnedAway] = TurnedAwayText(*row.run);
    }
  }
}

std::vector<std::string> CaveatsOn(std::span<const ComparedRun> runs) {
  std::set<Tokens> block_sizes;
  double unseen = 0;
  Tokens hashed = 0;
  for (const ComparedRun& row : runs) {
    if (!row.run) continue;
    block_sizes.insert(row.run->pool.block_size);
    if (row.unseen_hit_rate.value_or(0) > unseen) {
      unseen = row.unseen_hit_rate.value_or(0);
      hashed = row.run->resolution_tokens.value_or(0);
    }
  }
  std::vector<std::string> caveats;
  if (std::ranges::any_of(runs, [](auto& row) { return row.marks.contains(Mark::kTurnedAway); })) {
    caveats.emplace_back(
        "Runs that rejected, truncated or timed out more requests than others did less work, so "
        "the verdict leaves them out.");
  }
  if (unseen > 0) {
    caveats.push_back(absl::StrFormat(
        "The trace is hashed at %d tokens and cannot show sharing finer than that. Such sharing "
        "could add at most %.1f points of hit rate (\"could add\"), which the verdict allows for.",
        hashed, 100 * unseen));
  }
  if (block_sizes.size() > 1) {
    caveats.emplace_back(
        "Kernel speed at each block size is not modelled. The price of small blocks shows only as "
        "block-table entries.");
  }
  return caveats;
}

std::string DoubtOnSharing(const Trace& trace, const Comparison& comparison) {
  const auto varies = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(comparison.runs[0].varied,
                               [&](auto& one) { return std::ranges::count(names, one.name) > 0; });
  };
  const bool is_about_reuse = varies({kSetting.router, kSetting.eviction,
                                      kSetting.enable_prefix_caching, kSetting.kv_offloading_size});
  const auto knows_hits = [](const ComparedRun& row) {
    return !row.run || row.run->prefix.hit_rate.has_value();
  };
  if (!std::ranges::all_of(comparison.runs, knows_hits)) {
    return is_about_reuse ? "But the trace shows no sharing, so gains in hits cannot be seen." : "";
  }
  if (trace.sharing_source == SharingSource::kCachedTokens && is_about_reuse) {
    return "But the log shows only the hits that its own server had, so none beyond those can be "
           "seen.";
  }
  const bool hits_differ = std::ranges::count(comparison.verdict.differences, "prefix.hit_rate",
                                              &ComparisonVerdict::Difference::metric) > 0;
  if (trace.sharing_source == SharingSource::kSessions && hits_differ) {
    return "That assumes that each turn repeats its session's history, which the log does not "
           "show.";
  }
  return "";
}

}  // namespace kvsim::internal
