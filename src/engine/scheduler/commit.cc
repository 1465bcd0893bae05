#include <algorithm>
#include <utility>

#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {

// Ends a plan: books the tokens that were assigned, and lets steady decoders fall asleep.
StepLoad Scheduler::Commit(OpenStep& step) {
  const bool was_round = std::exchange(is_round_, false);
  const std::int64_t sleepers_in_step = was_round ? sleepers_.count() : 0;
  step.has_work =
      sleepers_in_step > 0 || std::ranges::any_of(awake_, [](auto* s) { return s->planned > 0; });
  if (was_round && step.has_work) {
    sleepers_.EndRounds(1);
    cache_.AdvanceSteady(1);
  }
  lengths_ = sleepers_.lengths();
  StepLoad load;
  if (sleepers_in_step > 0) {
    load = {.tokens = sleepers_in_step,
            .context = lengths_.computed,
            .cache_bytes = lengths_.logical,
            .decodes = true,
            .sequences = sleepers_in_step};
  }

  std::size_t staying = 0;
  for (Sequence* sequence : awake_) {
    if (!sequence->sleep.asleep && sequence->running && Book(*sequence, load, step))
      awake_[staying++] = sequence;
  }
  awake_.erase(awake_.begin() + static_cast<std::ptrdiff_t>(staying), awake_.end());
  if (!step.entries.empty()) deferral_.holds = false;
  activity_.steps += step.has_work ? 1 : 0;
  activity_.computed_tokens += load.tokens;
  return load;
}

// Adds one running request to the step and to the sums. Returns whether it stays awake.
inline bool Scheduler::Book(Sequence& sequence, StepLoad& load, OpenStep& step) {
  const Paging& paging = run_.config.cache.paging;
  const Tokens tokens = std::exchange(sequence.planned, 0);
  const Tokens before = sequence.computed;
  const bool was_decoding = sequence.decoding();
  sequence.computed += tokens;
  cache_.SetComputed(sequence.holding, sequence.computed);
  const Bytes logical = paging.LogicalBytes(sequence.computed);
  lengths_.computed += sequence.computed;
  lengths_.logical += logical;
  if (tokens == 0) return true;

  load.tokens += tokens;
  ++load.sequences;
  load.context += sequence.computed;
  load.cache_bytes += logical;
  if (was_decoding) {
    load.decodes = true;
  } else {
    load.prefills = true;
    const Bytes at_start = before > 0 ? paging.LogicalBytes(before) : 0;
    load.attention += static_cast<double>(tokens) * static_cast<double>(at_start + logical) / 2;
  }
  activity_.recomputed_tokens += std::clamp<Tokens>(sequence.computed_once - before, 0, tokens);

  const bool delivers = sequence.computed >= sequence.known + sequence.promised;
  sequence.in_flight += tokens;
  if (delivers && depth_ > 1) ++sequence.promised;
  step.entries.push_back({&sequence, tokens, delivers});
  return !(delivers && may_sleep_ && sleepers_.TryAdd(sequence, tokens));
}

}  // namespace kvsim::internal
