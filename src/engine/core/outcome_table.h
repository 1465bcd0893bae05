#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/core/packed_outcomes.h"
#include "kvsim/outcome.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Where a replay writes its outcomes: in `packed` if the caller gives one, or else in a list.
class OutcomeTable {
 public:
  OutcomeTable(std::size_t size, PackedOutcomes* packed)
      : list_(packed != nullptr ? 0 : size), packed_(packed) {}

  // The reference holds until the next Tidy.
  Outcome& operator[](RequestId id) { return packed_ != nullptr ? packed_->Open(id) : list_[id]; }

  // `events` counts the requests sent and those ended.
  void Tidy(std::int64_t events) {
    if (packed_ != nullptr) packed_->PackIdlePages(events);
  }

  // In order of id.
  void ForEach(const auto& see) {
    for (const Outcome& outcome : list_) see(outcome);
    if (packed_ == nullptr) return;
    packed_->PackAll();
    for (std::size_t id = 0; id < packed_->size(); ++id) see((*packed_)[id]);
  }

  // The list, which is empty if they are packed.
  std::vector<Outcome> Finish() {
    if (packed_ != nullptr) packed_->PackAll();
    return std::move(list_);
  }

 private:
  std::vector<Outcome> list_;
  PackedOutcomes* packed_;
};

}  // namespace kvsim::internal
