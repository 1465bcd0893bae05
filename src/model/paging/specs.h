// One GPU's share of each cache, and the page that holds a block of it: vLLM's KVCacheSpec.
#pragma once

#include <algorithm>
#include <vector>

#include "kvsim/layout.h"
#include "model/cache_dtype.h"
#include "model/paging/backend.h"

namespace kvsim::internal {

inline constexpr Bytes kMaxTokenBytes = kMaxPoolBytes / kMaxTokens / 2;

struct CacheSpec {
  const LayerCache* cache = nullptr;
  int stage = 0;
  bool is_draft = false;

  Retention retention = Retention::kFull;  // as allocated, which may be more than the layer reads
  Tokens window = 0;
  CacheCost row;  // of one row, or of one sequence's state
  Tokens tokens_per_row = 1;
  bool is_index = false;  // the cache's index keys, where they have pages of their own

  bool follows_skips = true;  // its attention reads --kv-cache-dtype-skip-layers

  Tokens block_size = 0;
  Tokens largest_block = kNever;  // as LargestWindowBlock gives it
  Bytes page_alignment = 1;
  Bytes padded_page = 0;

  bool is_state() const { return retention == Retention::kState; }
  Bytes UnpaddedPage() const {
    if (is_state()) return row.stored;
    return RoundUp(CeilDiv(block_size, tokens_per_row) * row.stored, page_alignment);
  }
  Bytes Page() const { return std::max(UnpaddedPage(), padded_page); }
};

// Whether pages of unequal size lie side by side in a block. The back ends of compressed rows and
// of rings ask for that; with any other, pages are made equal.
bool PacksPages(const Layout& layout);

// In layer order, the draft model's last, with no block size yet. They point into `layout`. Throws
// Error if the model cannot be split over the GPUs.
std::vector<CacheSpec> MakeSpecs(const Layout& layout, const PagingOptions& options,
                                 const AttentionBackend& backend);

// Throws Error past kMaxTokens.
Tokens CheckedBlockSize(Tokens tokens);

}  // namespace kvsim::internal
