#include "model/paging/block_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>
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
  Bytes indexed_row = 0;  // of the layers that have an index
  bool is_latent = false;
  LayerCache heads;             // the most heads of any layer, as wide as any layer's
  std::int64_t full_heads = 0;  // the most of a full layer
};

Widest WidestOf(const std::vector<CacheSpec>& specs, const PagingOptions& options,
                const AttentionBackend& backend) {
  Widest widest;
  for (const CacheSpec& spec : specs) {
    const LayerCache& cache = *spec.cache;
    if (spec.is_state()) widest.state = std::max(widest.state, spec.row.stored);
    if (spec.is_state() || cache.is_buffer()) continue;
    const Bytes row = RowCost(cache, backend.row, options.tensor_parallel_size).stored;
    widest.row = std::max(widest.row, row + backend.assumed_row_bytes);
    if (cache.index_dim > 0) widest.indexed_row = std::max(widest.indexed_row, row);
    if (cache.retention == Retention::kFull) {
      widest.full_heads = std::max(widest.full_heads, cache.kv_heads);
    }
    widest.is_latent = widest.is_latent || cache.is_latent();
    for (const auto size :
         {&LayerCache::kv_heads, &LayerCache::head_dim, &LayerCache::v_head_dim}) {
      widest.heads.*size = std::max(widest.heads.*size, cache.*size);
    }
  }
  return widest;
}

// With layers skipped, a quantised page must hold the kernel's smallest block of an unquantised
// layer. Grows `block_size` to that and returns the page, or 0 if all layers have one format. vLLM
// takes V to be as wide as K here, even in a latent row, whose scales it leaves out.
Bytes AlignSkippedLayers(const Widest& widest, const PagingOptions& options,
                         const AttentionBackend& backend, Tokens& block_size) {
  LayerCache heads = widest.heads;
  if (heads.kv_heads == 0 || (!options.skips_windows && options.skipped_layers.empty())) return 0;
  if (heads.v_head_dim != heads.head_dim && widest.full_heads > 0)
    heads.kv_heads = widest.full_heads;
  heads.v_head_dim = heads.head_dim;
  const int gpus = options.tensor_parallel_size;
  const CacheDtype format =
      widest.is_latent ? CacheDtype{.bits = std::max(backend.row.bits, 8)} : backend.row;
  const Bytes quantised = RowCost(heads, format, gpus).stored;
  const Bytes plain = RowCost(heads, {.bits = options.model_bits}, gpus).stored;
  if (plain <= quantised) return 0;
  if (plain > kMaxTokenBytes) Fail("a layer takes %d bytes a token: check its dimensions", plain);
  block_size = CheckedBlockSize(RoundUp(CeilDiv(plain * backend.first_kernel_block, quantised),
                                        std::max(block_size, backend.first_kernel_block)));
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

// The sparse models of Kimi and Nemotron do not pad a state to one layer's page: a group of states
// must fit the pages of all attention layers. Kimi leaves out its drafter, and works the size out
// for 16 GPUs, so that servers of different sizes can exchange blocks. Mirrors
// packed_dsa_block_size and packed_sdsa_block_size.
Tokens BlockForPackedStates(const std::vector<CacheSpec>& specs, Bytes row, Kernels kernels,
                            int gpus, Tokens step) {
  const bool is_kimi = kernels == Kernels::kKimiSparse;
  std::int64_t states = 0;
  std::int64_t layers = 0;
  double state_bytes = 0;
  double token_bytes = 0;
  for (const CacheSpec& spec : specs) {
    if (spec.is_draft && is_kimi) continue;
    const auto bytes = static_cast<double>(spec.row.stored);
    if (spec.is_state()) {
      ++states;
      state_bytes = std::max(state_bytes, bytes);
    } else {
      layers += spec.is_index ? 0 : 1;
      token_bytes += spec.is_index ? bytes : static_cast<double>(row);
    }
  }
  if (states == 0 || layers == 0) return step;
  const auto in_group = static_cast<double>(CeilDiv(states, CeilDiv(states, layers)));
  const Tokens unit = is_kimi ? step * (std::lcm(16, gpus) / gpus) : step;
  const double units =
      std::ceil(in_group * state_bytes / (static_cast<double>(unit) * token_bytes));
  return CheckedBlockSize(unit * static_cast<Tokens>(std::min<double>(units, kMaxTokens)));
}

// A sliding layer takes the largest of its kernel's blocks that fits the page that it is to share.
void FitWindow(CacheSpec& spec, Bytes shared_page) {
  const Tokens largest = spec.largest_block;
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

BlockSizes SetBlockSizes(std::vector<CacheSpec>& specs, Kernels kernels,
                         const PagingOptions& options, const AttentionBackend& backend) {
  const Widest widest = WidestOf(specs, options, backend);
  const StateCheckpoint checkpoint = CommonCheckpoint(specs, options);
  Tokens block_size = options.block_size;
  const bool packs_states = kernels == Kernels::kKimiSparse || kernels == Kernels::kNemotronSparse;
  if (widest.state > 0 && widest.row > 0) {
    const Tokens step = std::lcm(backend.block_multiple, std::max<Tokens>(checkpoint.tokens, 1));
    block_size =
        packs_states
            ? std::max(block_size, BlockForPackedStates(specs, widest.row, kernels,
                                                        options.tensor_parallel_size, step))
            : BlockForState(widest, block_size, checkpoint.tokens, backend.block_multiple);
  }
  const Bytes shared_page = AlignSkippedLayers(widest, options, backend, block_size);
  for (CacheSpec& spec : specs) {
    const LayerCache& cache = *spec.cache;
    spec.block_size = cache.block_size > 0 ? cache.block_size : block_size;
    if (cache.ring) {
      spec.block_size = RingRows(cache, options);
      if (kernels == Kernels::kStep5 && widest.indexed_row > 0) {
        spec.block_size = CeilDiv(block_size * widest.indexed_row, spec.row.stored);
      }
    } else if (spec.is_index && backend.lengthens_index_blocks) {
      spec.block_size = CheckedBlockSize(std::lcm(block_size, backend.block_multiple));
    } else if (spec.is_state()) {
      spec.block_size = options.state_block_size.value_or(block_size);
      spec.padded_page = packs_states ? 0 : std::max(block_size * widest.row, shared_page);
    } else if (spec.retention == Retention::kSliding && cache.v_head_dim > 0) {
      FitWindow(spec, spec.is_draft || !spec.follows_skips ? 0 : shared_page);
    }
    if (spec.Page() > (Bytes{1} << 62) / std::ssize(specs)) {
      Fail("one block would exceed 64 PiB: lower --block-size");
    }
  }
  return {block_size, checkpoint.on_blocks_only ? block_size : checkpoint.tokens};
}

}  // namespace kvsim::internal
