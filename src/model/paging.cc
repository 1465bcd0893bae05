// Layers to groups, by the rules of docs/rules.md.
#include <algorithm>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "kvsim/layout.h"
#include "model/cache_dtype.h"
#include "model/pipeline.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr Bytes kMaxTokenBytes = kMaxPoolBytes / kMaxTokens / 2;

// One GPU's share of a layer's cache.
struct PlacedCache {
  LayerCache shape;
  CacheCost cost;
  int stage = 0;
  bool is_draft = false;
  Tokens block_size = 0;  // once pages are equal
};

// Caches that are allocated alike, in layer order, and how.
struct CacheKind {
  GroupKind paged;
  std::vector<PlacedCache> caches;
  Bytes padded_page = 0;  // of each cache; 0 if each takes only what it stores

  bool is_state() const { return paged.retention == Retention::kState; }
  Bytes Stored() const {
    Bytes total = 0;
    for (const PlacedCache& cache : caches) total += cache.cost.stored;
    return total;
  }
};

std::vector<PlacedCache> PlaceCaches(const Layout& layout, const PagingOptions& options) {
  const std::int64_t layers = std::ssize(layout.layers);
  if (options.pipeline_parallel_size > layers) {
    Fail("--pipeline-parallel-size %d is more than the model's %d layers",
         options.pipeline_parallel_size, layers);
  }
  if (layout.attention_heads % options.tensor_parallel_size != 0) {
    Fail("--tensor-parallel-size %d must divide the model's %d attention heads",
         options.tensor_parallel_size, layout.attention_heads);
  }
  const CacheDtype& dtype = FindCacheDtype(options.kv_cache_dtype, layout);
  std::vector<PlacedCache> caches;
  auto layer = layout.layers.begin();
  int stage = 0;
  Bytes token_bytes = 0;
  for (const std::int64_t count : LayersPerStage(layers, options.pipeline_parallel_size)) {
    for (const auto end = layer + count; layer != end; ++layer) {
      for (const LayerCache& cache : *layer) {
        caches.push_back({cache, CostPerGpu(cache, dtype, options.tensor_parallel_size), stage});
        if (cache.retention != Retention::kState) token_bytes += caches.back().cost.stored;
      }
    }
    ++stage;
  }
  for (const Layer& draft : options.draft_model ? layout.draft_layers : std::vector<Layer>()) {
    for (const LayerCache& cache : draft) {
      caches.push_back(
          {cache, CostPerGpu(cache, dtype, options.tensor_parallel_size), stage - 1, true});
    }
  }
  if (caches.empty()) Fail("the model %s has no layer with a cache", layout.name);
  if (token_bytes > kMaxTokenBytes) {
    Fail("the model takes %d bytes a token, and the limit is %d: check its dimensions", token_bytes,
         kMaxTokenBytes);
  }
  return caches;
}

// Sorts caches by retention and, if `by_shape`, by shape, in order of their first layers.
std::vector<CacheKind> SortIntoKinds(const std::vector<PlacedCache>& caches, bool by_shape) {
  std::vector<CacheKind> kinds;
  for (const PlacedCache& cache : caches) {
    auto kind = std::ranges::find_if(kinds, [&](const CacheKind& other) {
      const PlacedCache& first = other.caches.front();
      return first.shape.retention == cache.shape.retention &&
             first.shape.window == cache.shape.window && first.block_size == cache.block_size &&
             (!by_shape || (first.cost.stored == cache.cost.stored &&
                            first.shape.head_dim == cache.shape.head_dim));
    });
    if (kind == kinds.end()) {
      kind = kinds.insert(kind,
                          {.paged = {cache.shape.retention, cache.shape.window, cache.block_size}});
    }
    kind->caches.push_back(cache);
  }
  return kinds;
}

// Without the hybrid manager, layers with a window are allocated as if they were full.
CacheKind MergeIntoFull(const std::vector<CacheKind>& kinds, const EngineRules& rules) {
  CacheKind merged;
  std::set<Retention> seen;
  for (const CacheKind& kind : kinds) {
    seen.insert(kind.paged.retention);
    merged.caches.insert(merged.caches.end(), kind.caches.begin(), kind.caches.end());
  }
  if (!seen.contains(Retention::kFull) || seen.contains(Retention::kState) ||
      (seen.size() < kinds.size() && !rules.promotes_any_windows)) {
    Fail(
        "vLLM cannot allocate this model's layers alike, as it has state layers, two window sizes "
        "or no full layer: leave out --disable-hybrid-kv-cache-manager");
  }
  return merged;
}

Tokens CheckedBlockSize(Tokens tokens) {
  if (tokens > kMaxTokens) {
    Fail("this model's pages need blocks of %d tokens, and the limit is %d: lower --block-size",
         tokens, kMaxTokens);
  }
  return tokens;
}

// One group for each kind, with pages as they are. Smaller kinds take more tokens to a block.
void PackKinds(std::vector<CacheKind>& kinds, Tokens block_size) {
  Bytes largest = 0;
  for (const CacheKind& kind : kinds) largest = std::max(largest, kind.Stored());
  for (CacheKind& kind : kinds) {
    kind.paged.block_size = CheckedBlockSize(block_size * (largest / kind.Stored()));
  }
}

// Gives every layer the largest page, which grows until it holds the largest state.
Bytes EqualisePages(std::vector<PlacedCache>& caches, Tokens block_size) {
  Bytes token = 1;
  Bytes state = 1;
  for (const PlacedCache& cache : caches) {
    Bytes& largest = cache.shape.retention == Retention::kState ? state : token;
    largest = std::max(largest, cache.cost.stored);
  }
  const Tokens grown = CheckedBlockSize(RoundUp(CeilDiv(state, token), block_size));
  for (PlacedCache& cache : caches) {
    const Bytes own = cache.cost.stored;
    const bool divides = cache.shape.retention != Retention::kState && token % own == 0;
    cache.block_size = CheckedBlockSize(divides ? grown * (token / own) : grown);
  }
  return grown * token;
}

void SplitIntoGroups(std::vector<CacheKind>& kinds, const EngineRules& rules) {
  const auto layers = [](const CacheKind& kind) { return std::ssize(kind.caches); };
  std::vector<std::int64_t> counts;
  for (const CacheKind& kind : kinds) {
    const bool is_draft_window =
        kind.paged.retention == Retention::kSliding && kind.caches.front().is_draft;
    if (!is_draft_window || !rules.groups_mix_shapes) counts.push_back(layers(kind));
  }
  const auto [fewest, most] = std::ranges::minmax(counts);
  const std::int64_t group_size = 2 * most < 3 * fewest ? most : fewest;
  for (CacheKind& kind : kinds) {
    kind.paged.groups = static_cast<int>(CeilDiv(layers(kind), group_size));
  }
}

std::vector<CacheKind> PlanKinds(std::vector<PlacedCache> caches, const PagingOptions& options) {
  std::vector<CacheKind> kinds = SortIntoKinds(caches, /*by_shape=*/false);
  if (kinds.size() > 1 && !options.hybrid_manager) kinds = {MergeIntoFull(kinds, options.rules)};
  // Compressed rows differ a hundredfold in size, so equal pages would be mostly padding.
  const bool compressed = std::ranges::any_of(
      caches, [](const PlacedCache& cache) { return cache.shape.tokens_per_row > 1; });
  if (kinds.size() == 1 || (compressed && std::ranges::none_of(kinds, &CacheKind::is_state))) {
    PackKinds(kinds, options.block_size);
    return kinds;
  }
  const Bytes page = EqualisePages(caches, options.block_size);
  kinds = SortIntoKinds(caches, /*by_shape=*/!options.rules.groups_mix_shapes);
  for (CacheKind& kind : kinds) kind.padded_page = page;
  SplitIntoGroups(kinds, options.rules);
  return kinds;
}

void AddPayload(const PlacedCache& cache, std::vector<Payload>& payloads) {
  auto payload = std::ranges::find_if(payloads, [&](const Payload& other) {
    return other.retention == cache.shape.retention && other.window == cache.shape.window;
  });
  if (payload == payloads.end()) {
    payload = payloads.insert(payload, {cache.shape.retention, cache.shape.window});
  }
  payload->bytes += cache.cost.payload;
}

// Adds the layers of `kind` that lie in `stage`. They are dealt to its groups in turn.
void AddKind(const CacheKind& kind, int stage, Paging& paging) {
  GroupKind& paged = paging.kinds.emplace_back(kind.paged);
  std::vector<Bytes> group_bytes(paged.groups);
  paged.group_payloads.resize(paged.groups);
  for (std::size_t i = 0; i < kind.caches.size(); ++i) {
    const PlacedCache& cache = kind.caches[i];
    if (cache.stage != stage) continue;
    paged.payload += cache.cost.payload;
    paged.group_payloads[i % group_bytes.size()] += cache.cost.payload;
    (kind.is_state() ? paging.state_bytes : paging.token_bytes) += cache.cost.stored;
    AddPayload(cache, paging.payloads);
    const Bytes stored = cache.cost.stored * (kind.is_state() ? 1 : paged.block_size);
    Bytes& bytes = group_bytes[i % group_bytes.size()];
    bytes += std::max(stored, kind.padded_page);
    if (bytes > kMaxPoolBytes) Fail("one block would exceed 64 PiB: lower --block-size");
    paging.block_bytes = std::max(paging.block_bytes, bytes);
  }
}

}  // namespace

std::vector<Paging> PageStages(const Layout& layout, const PagingOptions& options) {
  std::vector<CacheKind> kinds = PlanKinds(PlaceCaches(layout, options), options);
  Tokens alignment = 1;
  for (const CacheKind& kind : kinds) {
    alignment = CheckedBlockSize(std::lcm(alignment, kind.paged.block_size));
  }
  for (CacheKind& kind : kinds) {
    if (!kind.is_state()) continue;
    kind.paged.spare_blocks = options.speculative_tokens;
    if (!options.state_block_size) {
      kind.paged.checkpoint_alignment = kind.caches.front().shape.checkpoint_alignment;
      continue;
    }
    kind.paged.block_size = *options.state_block_size;
    alignment = std::lcm(kinds.size() > 1 ? alignment : 1, kind.paged.block_size);
  }
  std::vector<Paging> stages(options.pipeline_parallel_size, {.alignment = alignment});
  for (int stage = 0; stage < options.pipeline_parallel_size; ++stage) {
    for (const CacheKind& kind : kinds) AddKind(kind, stage, stages[stage]);
  }
  return stages;
}

Paging PageLayout(const Layout& layout, const PagingOptions& options) {
  return std::ranges::max(PageStages(layout, options), {}, &Paging::block_bytes);
}

}  // namespace kvsim
