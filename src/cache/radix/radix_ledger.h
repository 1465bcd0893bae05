#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/radix/radix_cache.h"
#include "cache/usage_counters.h"
#include "kvsim/ledger.h"
#include "kvsim/paging.h"
#include "kvsim/sglang_config.h"

namespace kvsim::internal {

// The ledger over all of a radix cache's pools. Tracking slots, slots past a request's last page
// and slots that only a copy to or from the host holds are `reserved`. A state that a request has
// locked in the tree is `out of window`.
class RadixLedger {
 public:
  // What the ledger is linear in, so that a change in these gives the ledger's change.
  struct Sums {
    Lengths lengths;
    RadixCache::References references;
    TokenCount spare;               // slots that requests have taken past their last pages
    ByPool<std::int64_t> in_use{};  // that requests refer to, each once
    ByPool<std::int64_t> allocated{};
    ByPool<std::int64_t> cached{};
    ByPool<std::int64_t> free{};
    ByteCount repeated_window;  // logical bytes of windows that are counted more than once
  };

  struct Reader {
    const RadixHolding* holding;
    TokenCount length;
  };
  // The bytes that windows have in common, and how those change while all requests decode.
  struct Overlap {
    ByteCount bytes;
    ByteCount per_step;
    std::int64_t steps = kNever;  // for which that holds
  };

  RadixLedger(const Paging& paging, const SlotPools& pools);

  // The cache's own part of the sums. It is left as it was.
  Sums SumsOf(RadixCache& cache) const;
  // The change when requests take that many more slots for tokens.
  Sums Growth(const RadixCache& cache, TokenCount slots) const;
  void Read(const Sums& sums, std::span<Bytes, kLedgerColumns> ledger) const;

  bool has_windows() const { return !windows_.empty(); }
  // Whether one of its windows reaches into the tree. Only then can it overlap another.
  bool ReadsTree(const Reader& reader) const;
  Overlap OverlapOf(std::span<Reader> readers, RadixTree& tree) const;

 private:
  const ByPool<Bytes> slot_bytes_;
  const bool is_bounded_;
  ByPool<Bytes> payload_bytes_{};  // of a slot, without scales
  Bytes always_read_bytes_ = 0;    // of a slot of the full pool

  std::vector<Payload> windows_;
};

}  // namespace kvsim::internal
