#pragma once

#include <span>

#include "base/count.h"
#include "kvsim/ledger.h"

namespace kvsim::internal {

// Running sums over all block tables, from which the ledger is read without visiting any.
struct UsageCounters {
  BlockCount references = 0;  // a shared block counts once for each holder
  BlockCount reserved = 0;  // held for tokens that do not exist yet, or by a request that is parked
  BlockCount entries = 0;   // table positions, holes included
  ByteCount slots = 0;      // the token slots of every position of the attention tables
  ByteCount holes = 0;      // of those, the ones whose block is not held
  ByteCount states = 0;     // held copies of recurrent state
  ByteCount unstored = 0;   // still in a window, but dropped for a step that was then not planned

  // What the above, and the logical bytes, count more than once because blocks are shared.
  BlockCount repeated = 0;
  ByteCount repeated_slots = 0;  // slots and states
  ByteCount repeated_logical = 0;
};

// The sequences that the ledger is about, summed.
struct Lengths {
  TokenCount computed = 0;
  ByteCount logical = 0;

  Lengths& operator+=(Lengths other) { return *this = *this + other; }
  Lengths operator+(Lengths other) const {
    return {computed + other.computed, logical + other.logical};
  }
  Lengths operator-(Lengths other) const { return *this + other * -1; }
  Lengths operator*(std::int64_t times) const { return {computed * times, logical * times}; }
  bool operator==(const Lengths&) const = default;
};

struct PoolCounts {
  BlockCount held = 0;
  BlockCount cached = 0;
  BlockCount free = 0;
};

struct ByteRates {
  ByteCount per_block = 0;
  ByteCount per_token = 0;  // of all attention layers
};

// Linear in its first three arguments, so it also turns their changes into the ledger's change.
inline void ReadLedger(const UsageCounters& counters, Lengths lengths, PoolCounts pool,
                       ByteRates rates, std::span<Bytes, kLedgerColumns> ledger) {
  const ByteCount written = lengths.computed * rates.per_token;
  const ByteCount logical = lengths.logical - counters.unstored;
  const ByteCount out_of_window = written - counters.holes + counters.states - logical;
  const ByteCount held_slots = counters.slots - counters.holes + counters.states;
  ledger[kLogical] = logical;
  ledger[kRounding] = counters.slots - written;
  ledger[kOutOfWindow] = out_of_window;
  ledger[kReserved] = counters.reserved * rates.per_block;
  ledger[kPadding] = counters.references * rates.per_block - held_slots;
  ledger[kShared] = (counters.references + counters.reserved - pool.held) * rates.per_block;
  ledger[kAllocated] = pool.held * rates.per_block;
  ledger[kCached] = pool.cached * rates.per_block;
  ledger[kFree] = pool.free * rates.per_block;

  const BlockCount in_use = counters.references - counters.repeated;
  ledger[kPhysicalPayload] = logical - counters.repeated_logical;
  ledger[kPhysicalOutOfWindow] =
      out_of_window - (counters.repeated_slots - counters.repeated_logical);
  ledger[kPhysicalPadding] = in_use * rates.per_block - (held_slots - counters.repeated_slots);
  ledger[kPhysicalReserved] = (pool.held - in_use) * rates.per_block;
}

}  // namespace kvsim::internal
