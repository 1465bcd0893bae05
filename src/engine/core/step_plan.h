#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/core/active_request.h"
#include "kvsim/step_time.h"

namespace kvsim::internal {

// All of a plan but its requests.
struct StepSummary {
  SimTime start;
  SimTime earliest_end;  // of its step, if that waits for a transfer
  TokenCount budget;     // tokens that may still be scheduled
  bool in_admission_order = true;
  bool is_decode_round = false;  // decoding requests have their turn in it
  bool has_preempted = false;
  bool has_moved_blocks = false;  // a load began, or was undone
  StepLoad load;                  // once it is committed
};

// One step of one rank, from its planning until it settles. Fast-forwarded requests take part in
// every decode round without being listed.
struct StepPlan : StepSummary {
  struct Entry {
    ActiveRequest* request;
    Work work;
  };

  bool has_work() const { return load.tokens > 0; }
  // Whether it is a decode round that is still being planned.
  bool is_uncommitted_round() const { return is_decode_round && !has_work(); }

  void Add(ActiveRequest& request, const Work& work) {
    request.planned = work.tokens;
    budget -= work.tokens;
    entries.push_back({&request, work});
  }
  // Takes a request out of the plan, if it is in it, and gives its tokens back.
  void Remove(ActiveRequest& request) {
    if (request.planned == 0) return;
    budget += request.planned;
    request.planned = 0;
    std::erase_if(entries, [&](const Entry& entry) { return entry.request == &request; });
  }

  std::vector<Entry> entries;
};

// The plans that have not settled, oldest first. A synchronous engine has one at most.
class OpenPlans {
 public:
  explicit OpenPlans(int depth) : ring_(depth) {}

  std::size_t depth() const { return ring_.size(); }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == ring_.size(); }

  StepPlan& operator[](std::size_t index) { return ring_[Wrap(oldest_ + index)]; }
  const StepPlan& operator[](std::size_t index) const { return ring_[Wrap(oldest_ + index)]; }
  StepPlan& newest() { return (*this)[size_ - 1]; }

  StepPlan& Open(SimTime start, TokenCount budget) {
    assert(!full());
    StepPlan& plan = (*this)[size_++];
    plan.entries.clear();
    static_cast<StepSummary&>(plan) = {.start = start, .budget = budget};
    return plan;
  }
  // The plan stays valid until the next is opened.
  StepPlan& CloseOldest() {
    assert(!empty());
    StepPlan& plan = ring_[oldest_];
    oldest_ = Wrap(oldest_ + 1);
    --size_;
    return plan;
  }

 private:
  std::size_t Wrap(std::size_t index) const {
    return index < ring_.size() ? index : index - ring_.size();
  }

  std::vector<StepPlan> ring_;
  std::size_t oldest_ = 0;
  std::size_t size_ = 0;
};

}  // namespace kvsim::internal
