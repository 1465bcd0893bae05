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

namespace kvsim {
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

// Two prompts that part within a hashed block may share all but its last token. This is the most
// that whole blocks of those tokens could add to the hit rate, if every request had such a hit.
Json UnseenHitRate(const Json& run) {
  const Json& prefix = run["prefix"];
  if (prefix["hit_rate"].is_null() || prefix["resolution_tokens"].is_null()) return nullptr;
  if (run["settings"]["enable-prefix-caching"] == false) return 0.0;
  const Tokens hashed = prefix["resolution_tokens"];
  const Tokens block = run["pool"]["block_size"];
  const Tokens unseen = RoundDown(block - std::gcd(block, hashed) + hashed - 1, block);
  const Json& requests = run["requests"];
  const double served = requests["total"].get<double>() - requests["rejected"].get<double>();
  return std::min(1 - prefix["hit_rate"].get<double>(),
                  served * static_cast<double>(unseen) / run["tokens"]["prompt"].get<double>());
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

void MarkRuns(Json& runs) {
  std::pair fewest(kNever, kNever);
  for (const Json& run : runs) {
    if (!run.contains("error")) fewest = std::min(fewest, TurnedAway(run));
  }
  for (Json& run : runs) {
    Json marks = Json::object();
    if (run.contains("error")) {
      marks["error"] = "cannot start";
    } else {
      if (TurnedAway(run) > fewest) marks["turned_away"] = TurnedAwayText(run["requests"]);
      if (run["queue"]["growing"] == true) marks["overloaded"] = "the queue keeps growing";
      MarkBlockSize(run, marks);
      run["unseen_hit_rate"] = UnseenHitRate(run);
    }
    run["marks"] = std::move(marks);
  }
}

std::vector<std::string> CaveatsOn(const Json& runs) {
  std::set<Tokens> block_sizes;
  double unseen = 0;
  Tokens hashed = 0;
  bool turned_away = false;
  for (const Json& run : runs) {
    if (run.contains("error")) continue;
    block_sizes.insert(run["settings"]["block-size"].get<Tokens>());
    turned_away = turned_away || HasMark(run, "turned_away");
    if (run["unseen_hit_rate"] > unseen) {
      unseen = run["unseen_hit_rate"];
      hashed = run["prefix"]["resolution_tokens"];
    }
  }
  std::vector<std::string> caveats;
  if (turned_away) {
    caveats.emplace_back(
        "Runs that rejected, truncated or timed out more requests than others did less work, so "
        "the verdict leaves them out.");
  }
  if (unseen > 0) {
    caveats.push_back(absl::StrFormat(
        "The trace is hashed at %d tokens and cannot show sharing finer than that. Unseen sharing "
        "could add at most %.1f points of hit rate; each row has its own bound.",
        hashed, 100 * unseen));
  }
  if (block_sizes.size() > 1) {
    caveats.emplace_back(
        "Kernel speed at each block size is not modelled. The price of small blocks shows only as "
        "block-table entries.");
  }
  return caveats;
}

}  // namespace kvsim
