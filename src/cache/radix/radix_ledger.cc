#include "cache/radix/radix_ledger.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

// Where the tokens begin that a sequence of `length` can read.
TokenCount FirstRead(const Payload& window, TokenCount length) {
  return length - Payload{window.retention, window.window, 1}.At(length);
}

// Marks the locked nodes that a request reads from `first` on. Returns where the deepest ends that
// was marked before.
TokenCount MarkRead(RadixNode* node, TokenCount first, std::int64_t mark) {
  for (; node != nullptr && node->end > first; node = node->parent) {
    if (std::exchange(node->mark, mark) == mark) return node->end;
  }
  return 0;
}

bool AreApart(std::span<const RadixLedger::Reader> readers, const Payload& window,
              std::int64_t mark) {
  return std::ranges::all_of(readers, [&](const RadixLedger::Reader& reader) {
    return MarkRead(reader.holding->lock.node, FirstRead(window, reader.length), mark) == 0;
  });
}

// Takes away the slots that only transfers hold, by lifting their locks for a moment.
void LeaveOutTransfers(RadixCache& cache, ByPool<std::int64_t>& in_use) {
  const auto for_each_lock = [&](auto visit) {
    if (const HiCache* hicache = cache.hicache()) hicache->ForEachLock(visit);
    for (const RadixHolding* parked : cache.parked()) visit(parked->lock);
  };
  for_each_lock([&](const RadixLock& lock) { cache.tree().Unlock(lock); });
  for (const PoolKind pool : kPoolKinds) in_use[pool] = cache.slots(pool).allocated();
  for_each_lock([&](const RadixLock& lock) { cache.tree().Relock(lock); });
  for (const RadixHolding* parked : cache.parked()) {
    in_use[kFullPool] -= parked->allocated - parked->in_tree;
    if (cache.tree().Uses(kWindowPool)) in_use[kWindowPool] -= parked->own_window_slots();
    in_use[kStatePool] -= parked->state_slots;
  }
}

}  // namespace

RadixLedger::RadixLedger(const Paging& paging, const SlotPools& pools)
    : slot_bytes_{pools.full.slot_bytes, pools.window.slot_bytes, pools.state.slot_bytes},
      is_bounded_(pools.full.slots.has_value()) {
  const PoolKind pool_of_windows = pools.window.exists() ? kWindowPool : kFullPool;
  for (const Payload& payload : paging.payloads) {
    if (payload.retention == Retention::kState) {
      payload_bytes_[kStatePool] += payload.bytes;
    } else if (payload.retention == Retention::kFull) {
      payload_bytes_[kFullPool] += payload.bytes;
      always_read_bytes_ += payload.bytes;
    } else {
      payload_bytes_[pool_of_windows] += payload.bytes;
      windows_.push_back(payload);
    }
  }
}

RadixLedger::Sums RadixLedger::SumsOf(RadixCache& cache) const {
  Sums sums = {.references = cache.references()};
  for (const PoolKind pool : kPoolKinds) {
    const SlotCounts& slots = cache.slots(pool);
    sums.in_use[pool] = sums.allocated[pool] = slots.allocated();
    sums.cached[pool] = slots.evictable();
    sums.free[pool] = is_bounded_ ? slots.free : 0;
  }
  if (cache.hicache() != nullptr || !cache.parked().empty()) LeaveOutTransfers(cache, sums.in_use);
  sums.in_use[kStatePool] -= sums.references.tracking_slots;
  return sums;
}

RadixLedger::Sums RadixLedger::Growth(const RadixCache& cache, TokenCount slots) const {
  Sums change;
  for (const PoolKind pool : {kFullPool, kWindowPool}) {
    if (!cache.tree().Uses(pool)) continue;
    change.references.slots[pool] = change.in_use[pool] = change.allocated[pool] = slots;
    change.free[pool] = is_bounded_ ? -slots.value() : 0;
  }
  return change;
}

void RadixLedger::Read(const Sums& sums, std::span<Bytes, kLedgerColumns> ledger) const {
  const TokenCount empty = sums.references.slots[kFullPool] - sums.spare - sums.lengths.computed;
  std::ranges::fill(ledger, 0);
  ByteCount filled = 0;
  ByteCount filled_once = 0;
  for (const PoolKind pool : kPoolKinds) {
    const Bytes slot = slot_bytes_[pool];
    if (slot == 0) continue;
    const Bytes payload = payload_bytes_[pool];
    const std::int64_t spare = pool == kStatePool ? 0 : sums.spare.value();
    const std::int64_t rounding = pool == kStatePool ? 0 : empty.value();
    const std::int64_t referred = sums.references.slots[pool] - spare;
    const std::int64_t once = sums.in_use[pool] - spare;
    filled += (referred - rounding) * payload;
    filled_once += (once - rounding) * payload;
    ledger[kRounding] += rounding * payload;
    ledger[kReserved] += (sums.allocated[pool] - once) * slot;
    ledger[kPadding] += referred * (slot - payload);
    ledger[kShared] += (referred - once) * slot;
    ledger[kAllocated] += sums.allocated[pool] * slot;
    ledger[kCached] += sums.cached[pool] * slot;
    ledger[kFree] += sums.free[pool] * slot;
    ledger[kPhysicalPadding] += once * (slot - payload);
  }
  const std::int64_t repeated = sums.references.slots[kFullPool] - sums.in_use[kFullPool];
  ledger[kLogical] = sums.lengths.logical;
  ledger[kOutOfWindow] = filled - sums.lengths.logical;
  ledger[kPhysicalPayload] =
      sums.lengths.logical - repeated * always_read_bytes_ - sums.repeated_window;
  ledger[kPhysicalOutOfWindow] = filled_once - ledger[kPhysicalPayload];
  ledger[kPhysicalReserved] = ledger[kReserved];
}

bool RadixLedger::ReadsTree(const Reader& reader) const {
  return std::ranges::any_of(windows_, [&](const Payload& window) {
    return FirstRead(window, reader.length) < reader.holding->in_tree;
  });
}

// Shortest first, so that an earlier reader of a node reads all of it that a later one does.
RadixLedger::Overlap RadixLedger::OverlapOf(std::span<Reader> readers, RadixTree& tree) const {
  Overlap overlap;
  for (const Payload& window : windows_) {
    if (AreApart(readers, window, tree.NewMark())) continue;
    std::ranges::sort(readers, {}, &Reader::length);
    const std::int64_t mark = tree.NewMark();
    for (const auto& [holding, length] : readers) {
      const TokenCount first = FirstRead(window, length);
      const TokenCount shared = MarkRead(holding->lock.node, first, mark) - first;
      if (shared <= 0) continue;
      const bool slides = window.retention == Retention::kSliding && length >= window.window;
      overlap.bytes += shared * window.bytes;
      overlap.per_step -= slides ? window.bytes : 0;
      overlap.steps =
          std::min<std::int64_t>(overlap.steps, slides ? shared : first + window.window - length);
    }
  }
  return overlap;
}

}  // namespace kvsim::internal
