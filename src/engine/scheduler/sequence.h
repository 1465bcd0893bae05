#pragma once

#include <cstdint>
#include <vector>

#include "cache/holding.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// A request's progress, from when it is first considered for admission. docs/rules.md defines the
// token counts.
struct Progress {
  RequestId id = 0;
  bool running = false;
  Tokens prompt = 0;
  Tokens max_tokens = 0;    // the cap that policies see
  Tokens final_length = 0;  // prompt + the output that it will deliver
  Tokens known = 0;
  Tokens computed = 0;
  Tokens in_flight = 0;
  Tokens promised = 0;
  Tokens planned = 0;        // in the step now being planned
  Tokens prefill_end = 0;    // `known` at its latest admission
  Tokens computed_once = 0;  // the most that it has lost to a preemption
  Nanos preempted_at = 0;

  Tokens settled() const { return computed > in_flight ? computed - in_flight : 0; }
  bool decoding() const { return computed >= prompt && computed >= known - 1; }
};

struct Guest;
struct Sequence;

// While a sequence sleeps, its Progress stays as it was when it fell asleep.
struct Sleep {
  bool asleep = false;
  bool counted = false;    // its takes are in the counts by phase
  std::int64_t since = 0;  // the first round that it sleeps through
  std::int64_t until = 0;  // the first that it must be awake for
  std::int64_t phase = 0;  // if counted
  Bytes logical_per_step = 0;
  Sequence* next_due = nullptr;  // its slot of the timing wheel
  Sequence** link = nullptr;
};

struct Sequence : Progress {
  Sleep sleep;
  Holding holding;
  Guest* guest = nullptr;  // once it has been looked up in a host tier
};

inline bool AdmittedBefore(const Sequence* a, const Sequence* b) {
  return a->holding.admission < b->holding.admission;
}

// A planned step that has not settled. Sleepers take part without being listed.
struct OpenStep {
  struct Entry {
    Sequence* sequence;
    Tokens tokens;
    bool delivers;
  };

  std::vector<Entry> entries;
  bool in_order = true;  // of admission
  bool has_work = false;
  Nanos end = 0;
};

}  // namespace kvsim::internal
