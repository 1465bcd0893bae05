#include <algorithm>

#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {

Tokens Scheduler::FitBudget(Tokens tokens) const {
  const Tokens left = std::max<Tokens>(BudgetLeft(), 0);
  return std::min(tokens, chunk_unit_ == 1 || is_round_ ? left : RoundDown(left, chunk_unit_));
}

// A state can be cached only where a chunk ends, so chunks end at the blocks that are worth it.
Tokens Scheduler::SplitAtStates(const Sequence& sequence, Tokens from, Tokens tokens,
                                Tokens junction) const {
  const Tokens prefill_end = std::max(sequence.prompt, sequence.known - 1);
  if (state_block_ == 0 || from >= prefill_end) return tokens;

  Tokens end = from + tokens;
  const Tokens last_cached = cache_.SavesStateWithin({from, end, sequence.prompt, sequence.known})
                                 ? 0
                                 : RoundDown(sequence.known - 1, state_block_);
  if (end < prefill_end) {
    const Tokens threshold = settings_.long_prefill_token_threshold;
    const Tokens largest_chunk =
        std::min(settings_.max_num_batched_tokens, threshold > 0 ? threshold : kNever);
    const Tokens aligned = RoundDown(end, state_block_);
    if (aligned > from || state_block_ <= largest_chunk) end = aligned;
  }
  for (const Tokens cut : {RoundUp(from, state_block_), last_cached, junction}) {
    if (from < cut && cut < end) end = cut;
  }
  return std::max<Tokens>(end - from, 0);
}

}  // namespace kvsim::internal
