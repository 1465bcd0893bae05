#include "model/step_time/terms.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim {
namespace internal {
namespace {

[[noreturn]] void RefuseStepTime(std::string_view text) {
  Fail(
      "--step-time must be roofline, roofline: with the %d factors that calibrate gives, "
      "linear:BASE_NS,TOKEN_NS,CONTEXT_NS or fixed:PREFILL_MS,DECODE_MS, got \"%s\"",
      kStepPartNames.size(), std::string(text));
}

// The `count` numbers after the colon, each from 0 to `most`, which a person reads as `limit`.
std::vector<double> StepTimeNumbers(std::string_view text, std::size_t count, double most,
                                    const char* limit) {
  const std::vector<std::string> words = absl::StrSplit(std::string(text), absl::ByAnyChar(":,"));
  if (words.size() != count + 1) RefuseStepTime(text);
  std::vector<double> numbers;
  for (std::size_t i = 1; i < words.size(); ++i) {
    numbers.push_back(ParseReal(words[i]).value_or(-1));
    if (numbers.back() < 0 || numbers.back() > most) {
      Fail("--step-time: each term must be a number, from 0 to %s, got \"%s\"", limit, words[i]);
    }
  }
  return numbers;
}

}  // namespace

StepTime Corrected(StepTime time, const Correction& correction) {
  const auto scale = [&](StepPart part, std::initializer_list<double*> terms) {
    for (double* term : terms) *term *= correction.at(part);
  };
  scale(kWeightsPart, {&time.dense_weights, &time.all_experts});
  scale(kComputePart, {&time.per_token, &time.per_attention, &time.per_dense_token,
                       &time.per_expert_token, &time.per_peer_token, &time.if_prefills});
  scale(kCachePart, {&time.per_cache_byte, &time.per_context_token});
  scale(kFixedPart, {&time.base, &time.if_decodes});
  scale(kSequencePart, {&time.per_sequence});
  scale(kLaunchPart, {&time.launches});
  scale(kOutsidePart, {&time.per_request, &time.per_prompt_token});
  return time;
}

StepTime Scaled(const StepTime& time, double factor) {
  Correction correction{};
  correction.fill(factor);
  correction[kOutsidePart] = 1;
  return Corrected(time, correction);
}

std::optional<Correction> ParseCorrection(std::string_view text) {
  if (!text.starts_with("roofline:")) return std::nullopt;
  Correction correction{};
  std::ranges::copy(StepTimeNumbers(text, correction.size(), 1e4, "10,000"), correction.begin());
  return correction;
}

std::string CorrectionText(const Correction& correction) {
  return "roofline:" + absl::StrJoin(correction, ",", [](std::string* text, double factor) {
           absl::StrAppendFormat(text, "%.4g", factor);
         });
}

}  // namespace internal

StepTime ParseStepTime(std::string_view text) {
  constexpr double kHour = 3600.0 * kSecond;
  if (text.starts_with("linear:")) {
    const std::vector<double> nanos = internal::StepTimeNumbers(text, 3, kHour, "an hour");
    return {.base = nanos[0], .per_token = nanos[1], .per_context_token = nanos[2]};
  }
  if (!text.starts_with("fixed:")) internal::RefuseStepTime(text);
  const std::vector<double> millis =
      internal::StepTimeNumbers(text, 2, kHour / kMillisecond, "an hour");
  return {.if_prefills = std::round(millis[0] * kMillisecond),
          .if_decodes = std::round(millis[1] * kMillisecond)};
}

}  // namespace kvsim
