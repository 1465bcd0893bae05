#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/core/progress.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// Stands in for the model: says what a step gives a request. Without speculation that is one token.
// With it, accepted drafts are spread evenly over a request's verifying steps, so that their mean
// is the acceptance length and a run can be repeated.
class Sampler {
 public:
  // The mean of accepted drafts is a whole number of these parts.
  static constexpr std::int64_t kParts = 1000;

  explicit Sampler(const EngineConfig& config)
      : drafts_(config.cache.speculation.drafts),
        parts_(drafts_ > 0 ? std::llround((config.acceptance_length - 1) * kParts) : 0) {}

  // That a decoding request has for each step.
  TokenCount drafts() const { return drafts_; }
  TokenCount decode_tokens() const { return 1 + drafts_; }
  std::int64_t accepted_parts() const { return parts_; }

  // A step of `tokens`. Those past what the request knows are drafts, and if they only pad the step
  // none is accepted.
  Work Step(const Progress& request, TokenCount tokens, bool is_padded = false) const {
    const TokenCount drafts = tokens - request.uncomputed();
    if (drafts < 0) return {.steps = 1, .tokens = tokens};
    const bool verifies = drafts > 0 && !is_padded;
    const TokenCount accepted =
        verifies ? std::min(drafts, Accepted(request.verifying_steps, 1)) : TokenCount(0);
    return {1, 1, verifies ? 1 : 0, tokens, 1 + drafts, 1 + accepted};
  }

  // As `steps` calls of Step with decode_tokens(), after `verified` verifying steps.
  Work Decode(std::int64_t verified, std::int64_t steps) const {
    const TokenCount tokens = steps * decode_tokens();
    return {steps,  steps,  drafts_ > 0 ? steps : 0,
            tokens, tokens, steps + Accepted(verified, steps)};
  }

  // The fewest such steps that give `output` tokens.
  std::int64_t StepsFor(std::int64_t verified, TokenCount output) const {
    if (parts_ == 0 || output <= 0) return output;
    return CeilDiv((verified + Accepted(0, verified) + output) * kParts, kParts + parts_) -
           verified;
  }

 private:
  TokenCount Accepted(std::int64_t verified, std::int64_t steps) const {
    return parts_ == 0 ? 0 : (verified + steps) * parts_ / kParts - verified * parts_ / kParts;
  }

  TokenCount drafts_;
  std::int64_t parts_;
};

}  // namespace kvsim::internal
