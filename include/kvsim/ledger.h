// Where every byte of the pool is. docs/ledger.md defines the columns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim {

enum LedgerColumn : std::uint8_t {
  kLogical,
  kRounding,
  kOutOfWindow,
  kReserved,
  kPadding,
  kShared,
  kAllocated,
  kCached,
  kFree,
  // These count a shared block once.
  kPhysicalPayload,
  kPhysicalOutOfWindow,
  kPhysicalPadding,
  kPhysicalReserved,
};

inline constexpr std::array<std::string_view, 13> kLedgerColumnNames = {
    "logical_bytes",
    "rounding_bytes",
    "out_of_window_bytes",
    "reserved_bytes",
    "padding_bytes",
    "shared_bytes",
    "allocated_bytes",
    "cached_bytes",
    "free_bytes",
    "physical_payload_bytes",
    "physical_out_of_window_bytes",
    "physical_padding_bytes",
    "physical_reserved_bytes"};
inline constexpr std::size_t kLedgerColumns = kLedgerColumnNames.size();

// Indexed by LedgerColumn. At every instant:
//   allocated = logical + rounding + out_of_window + reserved + padding - shared
//   allocated = physical_payload + rounding + physical_out_of_window + physical_reserved
//               + physical_padding
//   allocated + cached + free = the usable pool
// In an unbounded pool `free` means nothing and reads 0.
using Ledger = std::array<Bytes, kLedgerColumns>;
using MeanLedger = std::array<double, kLedgerColumns>;

}  // namespace kvsim
