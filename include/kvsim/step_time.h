// How long a step takes.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim {

// The work in one step, summed over the requests planned in it.
struct StepLoad {
  Tokens tokens = 0;      // draft tokens to verify included
  Tokens context = 0;     // tokens computed so far, this step's included
  Bytes cache_bytes = 0;  // the logical bytes that attention reads
  // Over prefill chunks: tokens x the mean of the request's logical bytes before and after.
  double attention = 0;
  bool prefills = false;
  bool decodes = false;
  std::int64_t sequences = 0;  // the requests that have tokens in it
  // The tokens of the other data-parallel ranks in the same step, which share this rank's experts.
  Tokens peer_tokens = 0;
};

// A range of factors: a real figure is expected between `low` and `high` times the simulated one.
struct FactorRange {
  double low = 1;
  double high = 1;
};

// A sum of terms, in nanoseconds. `linear`, `fixed` and `roofline` each set some of them.
struct StepTime {
  double base = 0;
  double per_token = 0;
  double per_context_token = 0;
  double per_cache_byte = 0;
  double per_attention = 0;
  double if_prefills = 0;
  double if_decodes = 0;
  double all_experts = 0;    // to read every routed expert's weights
  double expert_missed = 0;  // the chance that one token is not routed to a given expert

  // Outside the engine: HTTP, tokenising and streaming.
  double per_request = 0;
  double per_prompt_token = 0;

  FactorRange expected;  // of real steps; 1 to 1 if the user gave the terms

  // The terms that stay the same while a batch only decodes.
  double OfBatch(const StepLoad& load) const {
    const auto tokens = static_cast<double>(load.tokens);
    const double experts =
        all_experts > 0 ? all_experts * (1 - std::pow(expert_missed, tokens)) : 0;
    return base + per_token * tokens + per_attention * load.attention + experts +
           (load.prefills ? if_prefills : 0) + (load.decodes ? if_decodes : 0);
  }

  // The terms that grow with every token.
  double OfContext(const StepLoad& load) const {
    return per_context_token * static_cast<double>(load.context) +
           per_cache_byte * static_cast<double>(load.cache_bytes);
  }

  // How much later than the engine a client sees each token of a request. No GPU is busy for it.
  Nanos OutsideEngine(Tokens prompt) const {
    return static_cast<Nanos>(per_request + per_prompt_token * static_cast<double>(prompt));
  }
};

// Reads "linear:BASE_NS,TOKEN_NS,CONTEXT_NS" or "fixed:PREFILL_MS,DECODE_MS". Throws Error.
StepTime ParseStepTime(std::string_view text);

}  // namespace kvsim
