#include "kvsim/step_time.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim {

using namespace internal;

StepTime ParseStepTime(std::string_view text) {
  constexpr double kLongestTerm = 3600.0 * kSecond;
  const std::vector<std::string> words = absl::StrSplit(std::string(text), absl::ByAnyChar(":,"));
  const bool linear = text.starts_with("linear:") && words.size() == 4;
  const bool fixed = text.starts_with("fixed:") && words.size() == 3;
  if (!linear && !fixed) {
    Fail(
        "--step-time must be roofline, linear:BASE_NS,TOKEN_NS,CONTEXT_NS or "
        "fixed:PREFILL_MS,DECODE_MS, got \"%s\"",
        std::string(text));
  }
  const auto term = [&](std::size_t index, double unit) {
    const double value = ParseReal(words[index]).value_or(-1);
    if (value >= 0 && value * unit <= kLongestTerm) {
      return value * unit;
    }
    Fail("--step-time: each term must be a number, from 0 to an hour, got \"%s\"", words[index]);
  };
  if (linear) return {.base = term(1, 1), .per_token = term(2, 1), .per_context_token = term(3, 1)};
  return {.if_prefills = std::round(term(1, kMillisecond)),
          .if_decodes = std::round(term(2, kMillisecond))};
}

}  // namespace kvsim
