#include "cache/superseded_states.h"

namespace kvsim::internal {

void SupersededStates::OnFinish(Pool& pool, const Turn& turn) {
  using enum Entry::Role;
  if (turn.junction) entries_.erase(*turn.junction);
  if (!turn.tip || turn.tip == turn.source || turn.tip == turn.junction) return;

  const auto source = turn.source ? entries_.find(*turn.source) : entries_.end();
  if (source == entries_.end()) {
    entries_[*turn.tip] = {kRoot};
  } else if (source->second.role == kSpent) {
    entries_.erase(source);  // continued twice, so it is a fork
    entries_[*turn.tip] = {kRoot};
  } else {
    const Entry before = std::exchange(source->second, {kSpent});
    entries_[*turn.tip] = {kContinues, *turn.source};
    if (before.role == kContinues) Demote(pool, before.earlier);
  }

  if (std::ssize(entries_) <= pool.shape().capacity + 1) return;
  absl::erase_if(entries_, [&](const auto& entry) {
    const ExtentList* list = pool.Find(entry.first.first, group_);
    return list == nullptr || list->At(entry.first.second) == nullptr;
  });
}

void SupersededStates::Demote(Pool& pool, const Hash& hash) {
  const auto entry = entries_.extract(hash);
  if (entry.empty() || entry.mapped().role == Entry::Role::kRoot) return;
  if (ExtentList* list = pool.Find(hash.first, group_)) pool.Demote(*list, hash.second);
}

}  // namespace kvsim::internal
