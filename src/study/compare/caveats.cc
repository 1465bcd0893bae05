#include "study/compare/caveats.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "study/compare/verdict.h"
#include "study/deployment/deployment.h"
#include "study/trace/workload.h"
#include "trace/chains.h"

namespace kvsim::internal {
namespace {

// The requests not served whole, and of those the ones not served at all.
std::pair<std::int64_t, std::int64_t> TurnedAway(const Json& run) {
  const Json& requests = run["requests"];
  const std::int64_t unfinished =
      requests["total"].get<std::int64_t>() - requests["finished"].get<std::int64_t>();
  return {unfinished, unfinished - requests["truncated"].get<std::int64_t>()};
}

std::string TurnedAwayText(const Json& requests) {
  std::vector<std::string> parts;
  for (const auto& [key, words] : {std::pair("rejected", "rejected"),
                                   {"truncated", "truncated"},
                                   {"timed_out", "timed out"}}) {
    if (requests[key] > 0) parts.push_back(FormatCount(requests[key]) + " " + words);
  }
  return absl::StrJoin(parts, ", ");
}

bool KeepsEveryToken(const Settings& settings) {
  const Layout layout = ModelOf(settings);
  return std::ranges::all_of(layout.layers, [](const Layer& layer) {
    return std::ranges::count(layer, Retention::kFull, &LayerCache::retention) == std::ssize(layer);
  });
}

// Two prompts that part within a hashed block may share all but its last token. This is the most
// that whole blocks of those tokens could add to the hit rate, if every request had such a hit.
// Windows and state are kept only at some positions, so there a few tokens more can gain a whole
// prefix, and the bound starts from the hits of an unlimited cache.
Json UnseenHitRate(const Json& run, const Job& job) {
  const Json& prefix = run["prefix"];
  if (prefix["hit_rate"].is_null() || prefix["resolution_tokens"].is_null()) return nullptr;
  if (run["settings"]["enable-prefix-caching"] == false) return 0.0;
  const Tokens hashed = prefix["resolution_tokens"];
  const Tokens block = run["pool"]["block_size"];
  const Tokens unseen = RoundDown(block - std::gcd(block, hashed) + hashed - 1, block);
  if (unseen == 0) return 0.0;
  const Json& requests = run["requests"];
  const double served = requests["total"].get<double>() - requests["rejected"].get<double>();
  const double prompt = run["tokens"]["prompt"];
  const double seen = prefix["hit_rate"];
  double missed = 0;
  if (!KeepsEveryToken(job.settings)) {
    const Tokens ideal = IdealHitTokens(*ShapeForReplay(job.trace, job.settings), block);
    missed = std::max(0.0, static_cast<double>(ideal) / prompt - seen);
  }
  return std::min(1 - seen, missed + served * static_cast<double>(unseen) / prompt);
}

void MarkBlockSize(const Json& run, Json& marks) {
  const Tokens asked = run["settings"]["block-size"];
  const Tokens used = run["pool"]["block_size"];
  if (used != asked) marks["block_size"] = absl::StrFormat("the model forces block size %d", used);
  if (run["settings"]["engine"] == "vllm" && run["varied"].contains("block-size") &&
      used % 16 != 0) {
    marks["backend"] = "FlashAttention needs a multiple of 16";
  }
}

}  // namespace

void MarkRuns(Json& runs, const std::vector<Job>& rows) {
  std::pair fewest(kNever, kNever);
  for (const Json& run : runs) {
    if (!run.contains("error")) fewest = std::min(fewest, TurnedAway(run));
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Json& run = runs[i];
    Json marks = Json::object();
    if (run.contains("error")) {
      marks["error"] = "cannot start";
    } else {
      if (TurnedAway(run) > fewest) marks["turned_away"] = TurnedAwayText(run["requests"]);
      if (run["queue"]["growing"] == true) marks["overloaded"] = "the queue keeps growing";
      MarkBlockSize(run, marks);
      run["unseen_hit_rate"] = UnseenHitRate(run, rows[i]);
    }
    run["marks"] = std::move(marks);
  }
}

std::vector<std::string> CaveatsOn(const Json& runs) {
  std::set<Tokens> block_sizes;
  double unseen = 0;
  Tokens hashed = 0;
  for (const Json& run : runs) {
    if (run.contains("error")) continue;
    block_sizes.insert(run["settings"]["block-size"].get<Tokens>());
    if (run["unseen_hit_rate"] > unseen) {
      unseen = run["unseen_hit_rate"];
      hashed = run["prefix"]["resolution_tokens"];
    }
  }
  std::vector<std::string> caveats;
  const auto marked = [&](std::string_view kind) {
    return std::count_if(runs.begin(), runs.end(),
                         [&](const Json& run) { return HasMark(run, kind); });
  };
  if (marked("turned_away") > 0) {
    caveats.emplace_back(
        "Runs that rejected, truncated or timed out more requests than others did less work, so "
        "the verdict leaves them out.");
  }
  if (marked("overloaded") > 0 && marked("overloaded") + marked("error") < std::ssize(runs)) {
    caveats.emplace_back("A run whose queue keeps growing cannot beat one that keeps up.");
  }
  if (marked("backend") > 0) {
    caveats.emplace_back("A block size that FlashAttention refuses is never called best.");
  }
  if (unseen > 0) {
    caveats.push_back(absl::StrFormat(
        "The trace is hashed at %d tokens and cannot show sharing finer than that. Unseen sharing "
        "could add at most %.1f points of hit rate; each row has its own bound, which the verdict "
        "allows for.",
        hashed, 100 * unseen));
  }
  if (block_sizes.size() > 1) {
    caveats.emplace_back(
        "Kernel speed at each block size is not modelled. The price of small blocks shows only as "
        "block-table entries.");
  }
  return caveats;
}

}  // namespace kvsim::internal
