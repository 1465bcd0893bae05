#include "model/paging/slots.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/fail.h"
#include "model/caches.h"
#include "model/paging/backend.h"
#include "model/paging/payloads.h"
#include "model/paging/specs.h"

namespace kvsim::internal {
namespace {

SlotPaging PageStage(const std::vector<CacheSpec>& specs, int stage, bool has_window_pool,
                     Tokens page_size) {
  SlotPaging paged = {.pools = {.page_size = page_size},
                      .paging = {.alignment = page_size, .block_size = page_size}};
  GroupKind full = {.retention = Retention::kFull, .block_size = page_size};
  GroupKind window = {.retention = Retention::kSliding, .block_size = page_size};
  GroupKind state = {.retention = Retention::kState, .block_size = page_size};
  for (const CacheSpec& spec : specs) {
    if (spec.stage != stage || spec.cache->is_buffer()) continue;
    const bool slides = spec.window > 0 && has_window_pool;
    GroupKind& kind = spec.is_state() ? state : slides ? window : full;
    SlotPool& pool = spec.is_state() ? paged.pools.state
                     : slides        ? paged.pools.window
                                     : paged.pools.full;
    kind.payload += AddPayload(spec, 1, paged.paging);
    pool.slot_bytes += CeilDiv(spec.row.stored, spec.tokens_per_row);
    if (slides && spec.window > window.window) {
      window.retention = spec.retention;
      window.window = spec.window;
      paged.pools.window_reach = spec.window - (spec.retention == Retention::kSliding ? 1 : 0);
    }
  }
  const auto add_kind = [&](const GroupKind& kind, Bytes page_bytes) {
    if (page_bytes == 0) return;
    paged.paging.kinds.push_back(kind);
    paged.paging.block_bytes = std::gcd(paged.paging.block_bytes, page_bytes);
  };
  add_kind(full, paged.pools.full.slot_bytes * page_size);
  add_kind(window, paged.pools.window.slot_bytes * page_size);
  add_kind(state, paged.pools.state.slot_bytes);
  return paged;
}

}  // namespace

SlotPaging PageIntoSlots(const Layout& layout, PagingOptions options) {
  if (options.context_parallel_size > 1) {
    Fail("kvsim does not model --decode-context-parallel-size under SGLang's radix cache");
  }
  options.speculative_tokens = 0;  // the states of drafts lie outside the pools
  const std::vector<CacheSpec> specs = MakeSpecs(layout, options, ChooseBackend(layout, options));
  const bool has_window_pool =
      options.hybrid_manager && !layout.traits.one_sglang_pool &&
      AnyCache(layout, [](const LayerCache& cache) { return cache.retention == Retention::kFull; });
  std::vector<SlotPaging> stages;
  stages.reserve(options.pipeline_parallel_size);
  for (int stage = 0; stage < options.pipeline_parallel_size; ++stage) {
    stages.push_back(PageStage(specs, stage, has_window_pool, options.block_size));
  }
  return std::ranges::max(stages, {}, [](const SlotPaging& stage) {
    return std::pair(stage.paging.token_bytes, stage.paging.state_bytes);
  });
}

}  // namespace kvsim::internal
