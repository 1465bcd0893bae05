#pragma once

#include <span>

#include "kvsim/ledger.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Running sums over all block tables, from which the ledger is read without visiting any.
struct Books {
  Blocks references = 0;  // a shared block counts once for each holder
  Blocks reserved = 0;    // held for tokens that do not exist yet, or by a request that is parked
  Blocks entries = 0;     // table positions, holes included
  Bytes slots = 0;        // the token slots of every position of the attention tables
  Bytes holes = 0;        // of those, the ones whose block is not held
  Bytes states = 0;       // held copies of recurrent state
  Bytes unstored = 0;     // still in a window, but dropped for a step that was then not planned

  // What the above, and the logical bytes, count more than once because blocks are shared.
  Blocks repeated = 0;
  Bytes repeated_slots = 0;  // slots and states
  Bytes repeated_logical = 0;
};

// The sequences that the ledger is about, summed.
struct Lengths {
  Tokens computed = 0;
  Bytes logical = 0;

  Lengths& operator+=(Lengths other) { return *this = *this + other; }
  Lengths operator+(Lengths other) const {
    return {computed + other.computed, logical + other.logical};
  }
  Lengths operator-(Lengths other) const { return *this + other * -1; }
  Lengths operator*(std::int64_t times) const { return {computed * times, logical * times}; }
  bool operator==(const Lengths&) const = default;
};

struct PoolCounts {
  Blocks held = 0;
  Blocks cached = 0;
  Blocks free = 0;
};

struct ByteRates {
  Bytes per_block = 0;
  Bytes per_token = 0;  // of all attention layers
};

// Linear in its first three arguments, so it also turns their changes into the ledger's change.
inline void ReadLedger(const Books& books, Lengths lengths, PoolCounts pool, ByteRates rates,
                       std::span<Bytes, kLedgerColumns> ledger) {
  const Bytes written = lengths.computed * rates.per_token;
  const Bytes logical = lengths.logical - books.unstored;
  const Bytes out_of_window = written - books.holes + books.states - logical;
  const Bytes held_slots = books.slots - books.holes + books.states;
  ledger[kLogical] = logical;
  ledger[kRounding] = books.slots - written;
  ledger[kOutOfWindow] = out_of_window;
  ledger[kReserved] = books.reserved * rates.per_block;
  ledger[kPadding] = books.references * rates.per_block - held_slots;
  ledger[kShared] = (books.references + books.reserved - pool.held) * rates.per_block;
  ledger[kAllocated] = pool.held * rates.per_block;
  ledger[kCached] = pool.cached * rates.per_block;
  ledger[kFree] = pool.free * rates.per_block;

  const Blocks in_use = books.references - books.repeated;
  ledger[kPhysicalPayload] = logical - books.repeated_logical;
  ledger[kPhysicalOutOfWindow] = out_of_window - (books.repeated_slots - books.repeated_logical);
  ledger[kPhysicalPadding] = in_use * rates.per_block - (held_slots - books.repeated_slots);
  ledger[kPhysicalReserved] = (pool.held - in_use) * rates.per_block;
}

}  // namespace kvsim::internal
