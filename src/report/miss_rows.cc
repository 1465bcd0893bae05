#include "report/miss_rows.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"

namespace kvsim::internal {

std::string MissesText(const Misses<double>& rates) {
  Misses<std::size_t> causes{};
  std::iota(causes.begin(), causes.end(), 0);
  std::ranges::stable_sort(causes, std::greater(), [&](std::size_t cause) { return rates[cause]; });
  std::vector<std::string> parts;
  for (const std::size_t cause : causes) {
    if (rates[cause] == 0) break;
    parts.push_back(absl::StrFormat("%s %s", kMissParts[cause].name, ShareText(rates[cause])));
  }
  return absl::StrJoin(parts, ", ");
}

Rows MissRows(const RunResult& run) {
  const RunSummary& is = run.metrics;
  const bool has_warmup = run.config.warmup > 0;
  Rows rows = {{"Prompt tokens", has_warmup ? "whole\nrun" : "count",
                has_warmup ? "after the\nwarm-up" : "share", "notes"}};
  if (!is.prefix.misses || !is.prefix.miss_rates) return rows;
  const Tokens offloaded = is.offload.hit_tokens;
  rows.push_back({"  hit", FormatCount(is.tokens.hit + offloaded), ShareText(is.prefix.hit_rate),
                  offloaded > 0 ? FormatCount(offloaded) + " of them in CPU memory" : ""});
  for (std::size_t cause = 0; cause < kMissCauses; ++cause) {
    rows.push_back(
        {"  " + std::string(kMissParts[cause].name), FormatCount((*is.prefix.misses)[cause]),
         ShareText((*is.prefix.miss_rates)[cause]), std::string(kMissParts[cause].help)});
  }
  return rows;
}

}  // namespace kvsim::internal
