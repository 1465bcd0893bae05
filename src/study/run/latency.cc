#include "study/run/latency.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim::internal {

Slo::Slo(std::string_view text) {
  for (const auto item : absl::StrSplit(absl::AsciiStrToLower(std::string(text)), ',')) {
    auto [name, limit] =
        std::pair<std::string, std::string>(absl::StrSplit(item, absl::MaxSplits('=', 1)));
    absl::StripAsciiWhitespace(&name);
    const auto* const known = std::ranges::find(kLatencyNames, name);
    const std::optional<Nanos> nanos = ParseDuration(limit);
    // A bare number could be seconds, as in other settings, or milliseconds, as in the results.
    if (known == kLatencyNames.end() || !nanos || *nanos < 0 || (*nanos > 0 && ParseReal(limit))) {
      Fail(
          "--slo takes limits with units on queue, ttft, tpot, stall or e2e, such as "
          "ttft=2s,tpot=50ms; got \"%s\"",
          item);
    }
    limits_.emplace_back(static_cast<Latency>(known - kLatencyNames.begin()), *nanos);
  }
}

bool Slo::IsMetBy(const Outcome& outcome) const {
  return outcome.finish != kNever && std::ranges::all_of(limits_, [&](const auto& limit) {
           return LatencyOf(outcome, limit.first).value_or(0) <= limit.second;
         });
}

}  // namespace kvsim::internal
