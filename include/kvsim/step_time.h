// How long a step takes.
#pragma once

#include <algorithm>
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

// The terms of a step, in nanoseconds. `linear`, `fixed` and `roofline` each set some of them.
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

  double expert_spread = 0;     // how much more than its share the busiest GPU reads; see below
  double per_expert_token = 0;  // to multiply one token, of any rank, with its experts
  double per_peer_token = 0;    // to exchange another rank's token
  double dense_weights = 0;     // to read the layers' other weights
  double per_dense_token = 0;   // to multiply one token with them
  double per_sequence = 0;

  // A prefill step of more than `graphed_tokens` is in no CUDA graph, and so lasts at least as long
  // as the CPU takes to launch its kernels.
  double launches = 0;
  Tokens graphed_tokens = 0;

  // Outside the engine: HTTP, tokenising and streaming.
  double per_request = 0;
  double per_prompt_token = 0;

  FactorRange expected;  // of real steps; 1 to 1 if the user gave the terms

  // The terms that stay the same while a batch only decodes.
  double OfBatch(const StepLoad& load) const {
    const auto tokens = static_cast<double>(load.tokens);
    const auto peer_tokens = static_cast<double>(load.peer_tokens);
    double time = base + per_token * tokens + per_attention * load.attention +
                  per_sequence * static_cast<double>(load.sequences);
    if (dense_weights > 0) time += Overlapped(dense_weights, per_dense_token * tokens);
    if (all_experts > 0) time += OfExperts(tokens + peer_tokens) + per_peer_token * peer_tokens;
    if (load.prefills && load.tokens > graphed_tokens) time = std::max(time, launches);
    return time + (load.prefills ? if_prefills : 0) + (load.decodes ? if_decodes : 0);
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

  // A kernel reads while it computes, and reaches neither limit where the two are close.
  static double Overlapped(double reading, double computing) {
    return std::sqrt(reading * reading + computing * computing);
  }

  // Only the experts that some token is routed to are read. Where GPUs hold whole experts, the
  // step waits for the one that has most of those: `expert_spread` standard deviations more.
  double OfExperts(double tokens) const {
    const double missed = std::pow(expert_missed, tokens);
    const double read = 1 - missed + expert_spread * std::sqrt(missed * (1 - missed));
    return Overlapped(all_experts * std::min(read, 1.0), per_expert_token * tokens);
  }
};

// Reads "linear:BASE_NS,TOKEN_NS,CONTEXT_NS" or "fixed:PREFILL_MS,DECODE_MS". Throws Error.
StepTime ParseStepTime(std::string_view text);

}  // namespace kvsim
