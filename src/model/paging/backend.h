// What vLLM's choice of attention back end means for the cache: its number format, the block sizes
// that it takes, and how pages are aligned.
#pragma once

#include <string_view>

#include "kvsim/layout.h"
#include "model/cache_dtype.h"

namespace kvsim::internal {

struct AttentionBackend {
  std::string_view name;
  std::string_view dtype;  // what --kv-cache-dtype becomes
  CacheDtype row;          // the format of a row
  CacheDtype compressed_row;
  CacheDtype index_key;
  CacheDtype skipped_row;       // of the layers in --kv-cache-dtype-skip-layers
  Bytes least_latent_row = 0;   // to which narrower ones are padded
  Bytes unused_row_bytes = 0;   // that a latent row takes beyond its numbers and scales
  Bytes assumed_row_bytes = 0;  // the same, as vLLM has it when it sizes a state's page

  Tokens block_multiple = 16;
  Tokens first_kernel_block = 16;       // the smallest of the first cache that vLLM builds
  bool lengthens_index_blocks = false;  // to that multiple, so that other caches need not have it

  // Where pages of unequal size are packed into a block.
  Bytes page_alignment = 1;
  Bytes block_alignment = 1;
  Bytes split_index_alignment = 1;  // where index keys have longer blocks than `block_multiple`
  Bytes index_stride = 0;           // of an indexer that reads a block of any size whole
};

// Throws Error for a named back end that is unknown, or does not suit the model or the GPU.
AttentionBackend ChooseBackend(const Layout& layout, const PagingOptions& options);

// A sliding layer's block must be one of its kernel's: a power of two up to this, or with kNever
// any multiple of 16. Each layer has a back end of its own, by its heads and the bits of its
// format.
Tokens LargestWindowBlock(const Layout& layout, const PagingOptions& options,
                          const LayerCache& cache, int bits);

// Given a block size, vLLM passes over the back ends that cannot take it, down to the one that
// these options choose.
PagingOptions WithLastResortBackend(const Layout& layout, PagingOptions options);

// vLLM starts only with a --block-size that is a multiple of this.
Tokens BlockSizeMultiple(const Layout& layout, const PagingOptions& options);

}  // namespace kvsim::internal
