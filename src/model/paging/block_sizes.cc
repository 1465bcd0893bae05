#include "model/paging/block_sizes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/fail.h"
#include "model/paging/states.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kSmallestKernelBlock = 16;
constexpr Tokens kLatentStep = 128;  // by which the blocks of a latent cache grow

// States are saved inside a step only if every state layer can.
StateCheckpoint CommonCheckpoint(const std::vector<CacheSpec>& specs,
                                 const PagingOptions& options) {
  StateCheckpoint common;
  if (options.state_block_size) return common;
  for (const CacheSpec& spec : specs) {
    if (!spec.is_state()) continue;
    const StateCheckpoint own = CheckpointOf(*spec.cache, options);
    if (own.tokens == 0) return {};
    common = {CheckedBlockSize(std::lcm(std::max<Tokens>(common.tokens, 1), own.tokens)),
              common.on_blocks_only || own.on_blocks_only};
  }
  return common;
}

// The widest of each thing that pages are aligned to. They are 0 if the model has none.
struct Widest {
  Bytes state = 0;
  Bytes row = 0;
  bool is_latent = false;
  LayerCache heads;  // the most heads of any layer, as wide as any layer's
};

Widest WidestOf(const std::vector<CacheSpec>& specs, const PagingOptions& options,
                const AttentionBackend& backend) {
  Widest widest;
  for (const CacheSpec& spec : specs) {
    const LayerCache& cache = *spec.cache;
    if (spec.is_state()) widest.state = std::max(widest.state, spec.row.stored);
    if (spec.is_state() || cache.is_buffer()) continue;
    const Bytes row = RowCost(cache, backend.row, options.tensor_parallel_size).stored;
    widest.row = std::max(widest.row, row + backend.unused_row_bytes);
    widest.is_latent = widest.is_latent || cache.is_latent();
    for (const auto size :
         {&LayerCache::kv_heads, &LayerCache::head_dim, &LayerCache::v_head_dim}) {
      widest.heads.*size = std::max(widest.heads.*size, cache.*size);
    }
  }
  return widest;
}

// With layers skipped, a quantised page must hold the kernel's smallest block of an unquantised
// layer. Grows `block_size` to that and returns the page, or 0 if all layers have one format.
Bytes AlignSkippedLayers(const LayerCache& heads, const PagingOptions& options,
                         const AttentionBackend& backend, Tokens& block_size) {
  if (heads.kv_heads == 0 || (!options.skips_windows && options.skipped_layers.empty())) return 0;
  const int gpus = options.tensor_parallel_size;
  const Bytes quantised = RowCost(heads, backend.row, gpus).stored;
  const Bytes plain = RowCost(heads, {.bits = options.model_bits}, gpus).stored;
  if (plain <= quantised) return 0;
  if ((heads.v_head_dim > 0 && heads.v_head_dim != heads.head_dim) || plain > kMaxTokenBytes) {
    Fail(
        "kvsim does not know how --kv-cache-dtype-skip-layers pages heads of this shape: size "
        "--with-vllm asks vLLM itself");
  }
  block_size =
      CheckedBlockSize(RoundUp(CeilDiv(plain * backend.block_multiple, quantised), block_size));
  return block_size * quantised;
}

// The least at which one attention layer's page holds one layer's state.
Tokens BlockForState(const Widest& widest, Tokens block_size, Tokens checkpoint, Tokens multiple) {
  const Tokens step = std::lcm(widest.is_latent ? std::max(block_size, kLatentStep) : block_size,
                               std::max<Tokens>(checkpoint, 1));
  const Tokens grown = RoundUp(CheckedBlockSize(CeilDiv(widest.state, widest.row)), step);
  // A size that no kernel takes is a user's experiment, and is left as it is.
  const bool is_real = block_size % kSmallestKernelBlock == 0;
  return CheckedBlockSize(is_real ? RoundUp(grown, multiple) : grown);
}

// A sliding layer takes the largest of its kernel's blocks that fits the page that it is to share.
void FitWindow(CacheSpec& spec, Bytes shared_page, const AttentionBackend& backend) {
  const Tokens largest = backend.largest_window_block;
  if (shared_page > 0) {
    const Tokens fitting = std::max(shared_page / spec.row.stored, kSmallestKernelBlock);
    spec.block_size =
        largest == kNever
            ? fitting / kSmallestKernelBlock * kSmallestKernelBlock
            : std::min(largest,
                       static_cast<Tokens>(std::bit_floor(static_cast<std::uint64_t>(fitting))));
    spec.padded_page = shared_page;
  } else if (largest != kNever && spec.block_size % kSmallestKernelBlock == 0) {
    spec.block_size = std::gcd(spec.block_size, largest);
  }
}

// A ring also holds the rows of a step's drafts.
Tokens RingRows(const LayerCache& ring, const PagingOptions& options) {
  const auto rows = static_cast<std::uint64_t>(ring.window + options.speculative_tokens);
  return std::max(ring.block_size, static_cast<Tokens>(std::bit_ceil(rows)));
}

}  // namespace

BlockSizes SetBlockSizes(std::vector<CacheSpec>& specs, const PagingOptions& options,
                         const AttentionBackend& backend) {
  const Widest widest = WidestOf(specs, options, backend);
  const StateCheckpoint checkpoint = CommonCheckpoint(specs, options);
  Tokens block_size = options.block_size;
  if (widest.state > 0 && widest.row > 0) {
    block_size = BlockForState(widest, block_size, checkpoint.tokens, backend.block_multiple);
  }
  const Bytes shared_page = AlignSkippedLayers(widest.heads, options, backend, block_size);
  for (CacheSpec& spec : specs) {
    const LayerCache& cache = *spec.cache;
    spec.block_size = cache.block_size > 0 ? cache.block_size : block_size;
    if (cache.ring) {
      spec.block_size = RingRows(cache, options);
    } else if (spec.is_state()) {
      spec.block_size = options.state_block_size.value_or(block_size);
      spec.padded_page = block_size * widest.row;
    } else if (spec.retention == Retention::kSliding && cache.v_head_dim > 0) {
      FitWindow(spec, spec.is_draft ? 0 : shared_page, backend);
    }
    if (spec.Page() > (Bytes{1} << 62) / std::ssize(specs)) {
      Fail("one block would exceed 64 PiB: lower --block-size");
    }
  }
  return {block_size, checkpoint.on_blocks_only ? block_size : checkpoint.tokens};
}

}  // namespace kvsim::internal
