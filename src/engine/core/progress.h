// How far a request has got, and the only arithmetic that changes that.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

#include "base/count.h"

namespace kvsim::internal {

// What one step, or several in a row, do for a request.
struct Work {
  std::int64_t steps = 0;
  std::int64_t sampling_steps = 0;   // those that get past the prompt, and so give output
  std::int64_t verifying_steps = 0;  // those that also verify drafts
  TokenCount tokens;                 // scheduled
  TokenCount sampled;                // one for each sampling step, and one for each draft
  TokenCount accepted;               // the sampled tokens that become output
};

// docs/rules.md defines the token counts. Their names are those of vLLM's Request.
struct Progress {
  TokenCount prompt;
  TokenCount final_length;  // the prompt, and all the output that it will get
  TokenCount num_tokens;    // the prompt, and the output so far
  TokenCount computed;      // hit or scheduled
  TokenCount in_flight;     // scheduled in steps that are still open
  TokenCount placeholders;  // sampled in those steps

  std::int64_t open_steps = 0;
  std::int64_t sampling_steps = 0;   // of those, the ones that have placeholders
  std::int64_t stale_steps = 0;      // of those, the ones from before a preemption
  std::int64_t verifying_steps = 0;  // in all its life
  TokenCount due;                    // the output of its open steps, which no scheduler may read
  bool in_prefill = true;            // its latest step gave no output
  bool loses_stale_output = false;

  TokenCount generated() const { return num_tokens - prompt; }
  TokenCount settled() const { return std::max<TokenCount>(computed - in_flight, 0); }
  // The tokens that its next step must compute to give output, drafts aside.
  TokenCount uncomputed() const { return num_tokens + placeholders - computed; }
  bool decoding() const { return computed >= prompt && computed >= num_tokens - 1; }
  bool finished() const { return num_tokens == final_length; }
  // Whether its open steps finish it even if they accept no draft.
  bool needs_no_more_steps() const { return num_tokens + sampling_steps >= final_length; }

  void Schedule(const Work& work) {
    computed += work.tokens;
    in_flight += work.tokens;
    placeholders += work.sampled;
    due += work.accepted;
    open_steps += work.steps;
    sampling_steps += work.sampling_steps;
    verifying_steps += work.verifying_steps;
    in_prefill = work.sampled == 0;
  }

  // Ends its oldest open steps. Returns the output that it gains. Rejected drafts give their
  // positions back. REQUIRES: `work` is one step if any is stale.
  TokenCount Settle(const Work& work) {
    assert(work.steps <= open_steps && work.tokens <= in_flight);
    TokenCount output = std::min(work.accepted, final_length - num_tokens);
    open_steps -= work.steps;
    in_flight -= work.tokens;
    due -= work.accepted;
    if (stale_steps > 0) {
      --stale_steps;
      if (loses_stale_output) output = 0;
    } else {
      computed -= work.sampled - output;
      placeholders -= work.sampled;
      sampling_steps -= work.sampling_steps;
    }
    num_tokens += output;
    return output;
  }

  // It keeps its output. What its open steps owe it still arrives, unless `loses_output`.
  void Preempt(bool loses_output) {
    computed = placeholders = 0;
    sampling_steps = 0;
    stale_steps = open_steps;
    loses_stale_output = loses_output;
    in_prefill = true;
  }
};

}  // namespace kvsim::internal
