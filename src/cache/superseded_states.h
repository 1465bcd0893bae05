#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cache/pool.h"

namespace kvsim::internal {

// Follows the sessions in one state group, and demotes a state once two later turns have superseded
// it. A state at which requests branch keeps its place. Mirrors vLLM's
// MambaManager._deprioritize_superseded_state.
class SupersededStates {
 public:
  using Hash = std::pair<ChainId, Position>;

  // The states that a finished request has met.
  struct Turn {
    std::optional<Hash> source;  // that its hit ended in
    std::optional<Hash> tip;     // the furthest that it cached
    std::optional<Hash> junction;
  };

  explicit SupersededStates(int group) : group_(group) {}

  void OnFinish(Pool& pool, const Turn& turn);

 private:
  struct Entry {
    enum class Role : std::uint8_t {
      kRoot,      // a tip that continues no known state
      kSpent,     // a later turn has continued it
      kContinues  // a tip that continues `earlier`
    };
    Role role = Role::kRoot;
    Hash earlier{};
  };

  void Demote(Pool& pool, const Hash& hash);

  int group_;
  absl::flat_hash_map<Hash, Entry> entries_;
};

}  // namespace kvsim::internal
