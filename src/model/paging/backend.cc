// Follows _get_backend_priorities in vLLM's platforms/cuda.py, and each back end's
// get_supported_kernel_block_sizes, as far as the choice shows in the cache.
#include "model/paging/backend.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/names.h"
#include "base/suggest.h"
#include "model/caches.h"
#include "model/paging/specs.h"

namespace kvsim::internal {
namespace {

enum class AttentionForm : std::uint8_t { kHeads, kLatent, kSparseLatent, kCompressed };

struct BackendRow {
  std::string_view name;
  AttentionForm form = AttentionForm::kHeads;
  Tokens block_multiple = 16;
  std::array<int, 2> generations{};  // the major capabilities that it runs on; none means any
};

constexpr int kAmpere = 8;
constexpr int kHopper = 9;
constexpr int kBlackwell = 10;
constexpr int kBlackwellDesktop = 12;

constexpr auto kBackends = std::to_array<BackendRow>({
    {"FLASH_ATTN"},
    {"FLASH_ATTN_DIFFKV"},
    {"FLASHINFER"},
    {"FLEX_ATTENTION"},
    {"TRITON_ATTN"},
    {"TRITON_ATTN_DIFFKV"},
    {"TRITON_FLASH_ATTN", AttentionForm::kHeads, 16, {kHopper}},
    {"TRITON_FLASHINFER", AttentionForm::kHeads, 64, {kBlackwell}},
    {"NEMOTRON_SHORTCUT_SDSA", AttentionForm::kHeads, 64, {kBlackwell}},
    {"ROCM_ATTN"},
    {"ROCM_AITER_FA"},
    {"ROCM_AITER_UNIFIED_ATTN"},
    {"TRITON_MLA", AttentionForm::kLatent},
    {"FLASH_ATTN_MLA", AttentionForm::kLatent, 16, {kHopper}},
    {"FLASHMLA", AttentionForm::kLatent, 64, {kHopper, kBlackwell}},
    {"FLASHINFER_MLA", AttentionForm::kLatent, 32, {kBlackwell}},
    {"TOKENSPEED_MLA", AttentionForm::kLatent, 32, {kBlackwell}},
    {"CUTLASS_MLA", AttentionForm::kLatent, 128, {kBlackwell}},
    {"ROCM_AITER_MLA", AttentionForm::kLatent, 1},
    {"ROCM_AITER_TRITON_MLA", AttentionForm::kLatent, 1},
    {"FLASH_ATTN_MLA_SPARSE", AttentionForm::kSparseLatent, 64, {kHopper}},
    {"FLASH_ATTN_MLA_SPARSE_FA4", AttentionForm::kSparseLatent, 64, {kBlackwell}},
    {"FLASHMLA_SPARSE", AttentionForm::kSparseLatent, 64, {kHopper, kBlackwell}},
    {"FLASHINFER_MLA_SPARSE", AttentionForm::kSparseLatent, 64, {kBlackwell}},
    {"FLASHINFER_MLA_SPARSE_SM90", AttentionForm::kSparseLatent, 64, {kHopper}},
    {"FLASHINFER_MLA_SPARSE_SM120", AttentionForm::kSparseLatent, 64, {kBlackwellDesktop}},
    {"ROCM_AITER_MLA_SPARSE", AttentionForm::kSparseLatent, 1},
    {"FLASHMLA_SPARSE_DSV4", AttentionForm::kCompressed},
    {"FLASHMLA_SPARSE_DSV41", AttentionForm::kCompressed},
    {"FLASHMLA_MEGA_ATTN_DSV41", AttentionForm::kCompressed, 16, {kBlackwell}},
    {"FLASHINFER_MLA_SPARSE_DSV4", AttentionForm::kCompressed},
    {"FLASHINFER_MLA_SPARSE_DSV41", AttentionForm::kCompressed},
});

int GenerationOf(const PagingOptions& options) { return options.gpu_capability / 10; }

bool IsV41OnAmpere(const Layout& layout, const PagingOptions& options) {
  return layout.traits.kernels == Kernels::kDeepseekV41 && GenerationOf(options) == kAmpere &&
         options.rules.has_later_v41_kernels;
}

AttentionForm FormOf(const Layout& layout) {
  if (layout.traits.compresses_rows()) return AttentionForm::kCompressed;
  if (!AnyCache(layout, &LayerCache::is_latent)) return AttentionForm::kHeads;
  const auto is_sparse = [](const LayerCache& cache) {
    return cache.is_latent() && (cache.index_dim > 0 || cache.rope_dim > 0);
  };
  return AnyCache(layout, is_sparse) ? AttentionForm::kSparseLatent : AttentionForm::kLatent;
}

bool HasHeadsOf(const Layout& layout, std::int64_t width) {
  return AnyCache(layout, [&](const LayerCache& cache) { return cache.v_head_dim == width; });
}

std::string_view PreferredForHeads(const Layout& layout, const PagingOptions& options,
                                   bool quantised) {
  const int generation = GenerationOf(options);
  if (layout.traits.kernels == Kernels::kStep5) return "FLASH_ATTN";
  if (layout.traits.kernels == Kernels::kNemotronSparse) return "NEMOTRON_SHORTCUT_SDSA";
  if (generation == kBlackwell) {
    const bool has_images = layout.traits.two_way_images && !options.language_model_only;
    return has_images ? "TRITON_FLASHINFER" : "FLASHINFER";
  }
  if (generation != kHopper && HasHeadsOf(layout, 512)) return "TRITON_ATTN";
  return quantised && generation != kHopper && generation != 0 ? "FLASHINFER" : "FLASH_ATTN";
}

// A layout that does not give the width of its queries is taken to have a usual one.
bool SuitsFlashInferSparse(const Layout& layout) {
  constexpr std::array kQueryWidths = {0, 192, 256};
  return std::ranges::count(kQueryWidths, layout.traits.plain_head_dim) > 0;
}

// With few heads on Blackwell, FlashInfer is second to FlashAttention, which needs a rotary part.
bool FallsBackToFlashInfer(const Layout& layout, const PagingOptions& options) {
  constexpr std::int64_t kFewHeads = 16;
  return GenerationOf(options) == kBlackwell &&
         layout.attention_heads <= kFewHeads * options.tensor_parallel_size &&
         FindCache(layout, &LayerCache::is_latent)->rope_dim == 0;
}

// Sparse kernels address the whole pool in so many rows.
Tokens RowsAddressed(std::string_view name, const CacheDtype& row, const PagingOptions& options) {
  if (name == "FLASHINFER_MLA_SPARSE") return 32;
  return row.rope_bits > 0 && GenerationOf(options) != kBlackwell ? 64 : 1;
}

// The back end that vLLM ranks first among those that can serve the model.
std::string_view PreferredBackend(const Layout& layout, const PagingOptions& options,
                                  AttentionForm form, bool quantised) {
  const int generation = GenerationOf(options);
  switch (form) {
    case AttentionForm::kHeads:
      return PreferredForHeads(layout, options, quantised);
    case AttentionForm::kLatent:
      if (generation == kHopper) return quantised ? "FLASHMLA" : "FLASH_ATTN_MLA";
      return generation == kBlackwell ? "FLASHINFER_MLA" : "TRITON_MLA";
    case AttentionForm::kSparseLatent:
      if (generation == 0) return "ROCM_AITER_MLA_SPARSE";
      if (generation == kBlackwellDesktop) return "FLASHINFER_MLA_SPARSE_SM120";
      if (layout.traits.kernels == Kernels::kHyV4Flash || layout.traits.has_latent_sinks) {
        return "FLASHMLA_SPARSE";
      }
      if (!quantised && !FallsBackToFlashInfer(layout, options)) return "FLASH_ATTN_MLA_SPARSE";
      return generation == kBlackwell && SuitsFlashInferSparse(layout) ? "FLASHINFER_MLA_SPARSE"
                                                                       : "FLASHMLA_SPARSE";
    case AttentionForm::kCompressed:
      break;
  }
  const bool is_v41 = layout.traits.kernels == Kernels::kDeepseekV41;
  return is_v41 && generation == kBlackwell ? "FLASHMLA_MEGA_ATTN_DSV41" : "FLASHMLA_SPARSE_DSV4";
}

const BackendRow& BackendNamed(std::string_view name) {
  const auto* row = std::ranges::find(kBackends, name, &BackendRow::name);
  if (row == kBackends.end()) {
    Fail(
        "kvsim does not know how --attention-backend %.60s pages the cache%s; size --with-vllm "
        "asks vLLM itself",
        name, DidYouMean(name, NamesIn(kBackends)));
  }
  return *row;
}

const BackendRow& GivenBackend(const PagingOptions& options, AttentionForm form) {
  const BackendRow& row = BackendNamed(absl::AsciiStrToUpper(options.attention_backend));
  const bool stands_in = form == AttentionForm::kCompressed && row.name == "FLASHMLA_SPARSE";
  const bool runs =
      row.generations[0] == 0 || std::ranges::count(row.generations, GenerationOf(options)) > 0;
  if ((row.form != form && !stands_in) || !runs) {
    Fail("vLLM would not start: --attention-backend %s does not suit this %s", row.name,
         runs ? "model" : "GPU; name yours with --gpu");
  }
  return row;
}

void FitHeads(const Layout& layout, const PagingOptions& options, std::string_view name,
              AttentionBackend& backend) {
  const int generation = GenerationOf(options);
  if (!name.starts_with("FLASH_ATTN") && name != "TRITON_FLASH_ATTN") return;
  // FlashAttention 4 has one page size for each of these.
  const bool is_plain_fp8 = backend.dtype == "fp8" || backend.dtype == "fp8_e4m3";
  if (generation == kHopper && is_plain_fp8 && HasHeadsOf(layout, 512)) backend.block_multiple = 64;
  if (generation == kBlackwell && !options.rules.pages_wide_heads_freely &&
      HasHeadsOf(layout, 256)) {
    backend.block_multiple = 128;
  }
}

// Scales for each head need Triton's attention. Of the models that bring their own, only those with
// an index and nothing else have kernels for NVFP4.
void RequireFormatSuits(const CacheDtype& dtype, const Layout& layout, AttentionForm form) {
  const bool convolves =
      AnyCache(layout, [](const LayerCache& cache) { return cache.is_buffer() && !cache.ring; });
  const bool lacks_nvfp4 =
      form == AttentionForm::kHeads && (convolves || layout.traits.kernels == Kernels::kStep5);
  if ((dtype.name.ends_with("_per_token_head") && (convolves || AnyCache(layout, HasIndex))) ||
      (dtype.name.starts_with("nvfp4") && lacks_nvfp4) ||
      (dtype.bits < 16 && layout.traits.kernels == Kernels::kDots3Note)) {
    Fail("this model has attention kernels of its own, which do not take --kv-cache-dtype %s",
         dtype.name);
  }
}

// The format of index keys: the flag's, where the model's indexer can follow it.
CacheDtype IndexFormat(const Layout& layout, const PagingOptions& options) {
  constexpr CacheDtype kMxfp4 = {"mxfp4", 4, 1, 32};
  const LayerCache* indexed = FindCache(layout, HasIndex);
  if (!indexed || indexed->index_bits > 0) return {};
  const std::string& asked = options.indexer_kv_dtype;
  const int generation = GenerationOf(options);
  const Kernels kernels = layout.traits.kernels;
  const CacheDtype usual = IsV41OnAmpere(layout, options) ? kMxfp4 : UsualIndexFormat(*indexed);
  if (asked == "auto" || asked == usual.name) return usual;
  if (indexed->is_latent()) {
    const bool has_fp4_kernels = generation == kBlackwell || generation == 0;
    if (asked == kMxfp4.name && has_fp4_kernels) {
      return layout.traits.compresses_rows() || kernels == Kernels::kKimiSparse ? kMxfp4 : usual;
    }
  } else if (asked.starts_with("fp8") || (asked == "nvfp4" && generation == kBlackwell)) {
    return FindCacheDtype(asked, layout);
  }
  Fail("vLLM would not start: this model's indexer cannot keep %s keys%s", asked,
       asked.ends_with("fp4") && generation != kBlackwell ? " on this GPU; name yours with --gpu"
                                                          : "");
}

// Its ring is as large as its layer's page, which must hold the keys of a step's drafts too.
void FitStep5(const Layout& layout, const PagingOptions& options, AttentionBackend& backend) {
  constexpr Tokens kRegionTokens = 8;
  constexpr Tokens kLargestBlock = 128;
  const LayerCache* ring = FindCache(layout, &LayerCache::ring);
  const LayerCache* heads = FindCache(layout, HasIndex);
  if (!ring || !heads) return;
  const Bytes ring_row = RowCost(*ring, {}, 1).stored;
  const Bytes row = RowCost(*heads, backend.row, options.tensor_parallel_size).stored;
  const Tokens keys = ring->window - 1 + options.speculative_tokens;
  while (backend.block_multiple < kLargestBlock && backend.block_multiple * row / ring_row < keys) {
    backend.block_multiple *= 2;
  }
  if (std::max(ring_row, row) <= kMaxTokenBytes) {
    backend.block_alignment = std::lcm(ring_row, kRegionTokens * row);
  }
}

// Its kernels address the whole pool in their own pages, of rows and of index keys.
void FitNemotronSparse(const Layout& layout, const PagingOptions& options,
                       AttentionBackend& backend) {
  backend.block_multiple = BackendNamed("NEMOTRON_SHORTCUT_SDSA").block_multiple;
  const LayerCache* indexed = FindCache(layout, HasIndex);
  if (!indexed) return;
  const Bytes row = RowCost(*indexed, backend.row, options.tensor_parallel_size).stored;
  if (row > kMaxTokenBytes) return;
  const auto align_to_keys = [&](const std::vector<Layer>& layers) {
    for (const LayerCache& cache : layers | std::views::join) {
      if (HasIndex(cache) && cache.index_dim == indexed->index_dim) {
        backend.block_alignment = std::lcm(backend.block_alignment,
                                           backend.block_multiple * IndexKeyCost(cache, {}).stored);
      }
    }
  };
  backend.block_alignment = backend.block_multiple * std::max<Bytes>(row, 1);
  align_to_keys(layout.layers);
  if (options.draft_model) align_to_keys(layout.draft_layers);
}

// Rows of full layers are as wide as those of its windows, so that pages are equal.
void FitDots3Note(const Layout& layout, AttentionBackend& backend) {
  const LayerCache* window = FindCache(
      layout, [](const LayerCache& cache) { return cache.is_latent() && cache.window > 0; });
  if (!window) return;
  backend.block_alignment = backend.least_latent_row = RowCost(*window, backend.row, 1).stored;
}

// A skipped latent layer has the back end of an unquantised model.
void FitSkippedLatent(const Layout& layout, const PagingOptions& options,
                      AttentionBackend& backend) {
  const auto first = std::ranges::find_if(layout.layers, [](const Layer& layer) {
    return std::ranges::any_of(layer, &LayerCache::is_latent);
  });
  if (options.attention_backend.empty() && !layout.traits.skips_only_plain_layers &&
      std::ranges::count(options.skipped_layers, first - layout.layers.begin()) > 0) {
    backend.first_kernel_block =
        BackendNamed(PreferredBackend(layout, options, AttentionForm::kLatent, false))
            .block_multiple;
  }
}

// Each format that some layer has must divide the block.
void AlignToSkippedRows(const Layout& layout, const PagingOptions& options,
                        const LayerCache& latent, AttentionBackend& backend) {
  const std::string_view name =
      options.attention_backend.empty()
          ? PreferredBackend(layout, options, AttentionForm::kSparseLatent, /*quantised=*/false)
          : backend.name;
  const Bytes plain = RowsAddressed(name, backend.skipped_row, options) *
                      RowCost(latent, backend.skipped_row, 1).stored;
  const Bytes quantised = std::exchange(backend.block_alignment, 1);
  for (std::int64_t i = 0; i < std::ssize(layout.layers); ++i) {
    if (std::ranges::none_of(layout.layers[i], &LayerCache::is_latent)) continue;
    const bool is_skipped = std::ranges::count(options.skipped_layers, i) > 0;
    backend.block_alignment = std::lcm(backend.block_alignment, is_skipped ? plain : quantised);
  }
}

void FitSparseLatent(const Layout& layout, const PagingOptions& options, std::string_view name,
                     AttentionBackend& backend) {
  const bool is_desktop = name == "FLASHINFER_MLA_SPARSE_SM120";
  if (is_desktop || (name == "FLASHMLA_SPARSE" && backend.row.bits == 8)) {
    backend.row = FindCacheDtype("fp8_ds_mla", layout);
    backend.dtype = backend.row.name;
  }
  if (is_desktop) backend.skipped_row = backend.row;
  const LayerCache& latent = *FindCache(layout, &LayerCache::is_latent);
  // The packed row has room for a positional part, even in a model that has none.
  if (latent.rope_dim == 0) backend.assumed_row_bytes = 64 * backend.row.rope_bits / 8;
  if (!is_desktop) backend.unused_row_bytes = backend.assumed_row_bytes;
  const Tokens rows = RowsAddressed(name, backend.row, options);
  backend.block_alignment =
      rows * (RowCost(latent, backend.row, options.tensor_parallel_size).stored +
              backend.unused_row_bytes);
  if (!is_desktop && !options.skipped_layers.empty()) {
    AlignToSkippedRows(layout, options, latent, backend);
  }
  // The indexer addresses the pool in pages of 32 or 64 keys.
  const LayerCache* indexed = FindCache(layout, HasIndex);
  if (!indexed) return;
  const bool has_small_pages =
      indexed->tokens_per_index > 1 && !is_desktop && layout.traits.kernels == Kernels::kStandard;
  const Tokens keys = has_small_pages ? 32 : 64;
  if (indexed->tokens_per_index > 1) {
    backend.block_multiple = std::lcm(backend.block_multiple, indexed->tokens_per_index * keys);
  }
  backend.lengthens_index_blocks = layout.traits.kernels == Kernels::kHyV4Flash;
  backend.split_index_alignment = keys * IndexKeyCost(*indexed, backend.index_key).stored;
}

void FitCompressed(const Layout& layout, const PagingOptions& options, std::string_view name,
                   AttentionBackend& backend) {
  constexpr CacheDtype kFp8WithWideRope = {"fp8_ds_mla", 8, 8, 0, 16};
  constexpr CacheDtype kMxfp8 = {"fp8_ds_mla", 8, 1, 32};
  const int generation = GenerationOf(options);
  const bool is_v41 = layout.traits.kernels == Kernels::kDeepseekV41;
  const bool has_small_pages = generation == kHopper || generation == kBlackwellDesktop;
  backend.block_multiple = !is_v41 ? 256 : has_small_pages ? 64 : 128;
  backend.page_alignment = 512;
  if (is_v41 && generation == kBlackwell && options.rules.has_later_v41_kernels) {
    backend.index_stride = 256;
  }
  const bool keeps_plain_rows = name.starts_with("FLASHINFER") && generation != kBlackwellDesktop;
  if (keeps_plain_rows || (backend.dtype != "auto" && backend.row.bits >= 16)) return;

  const bool is_mxfp8 = (is_v41 && generation == kBlackwell) || IsV41OnAmpere(layout, options);
  const bool prefers_nvfp4 = name == "FLASHMLA_MEGA_ATTN_DSV41" || IsV41OnAmpere(layout, options);
  const bool is_nvfp4 =
      backend.dtype == "nvfp4_ds_mla" || (prefers_nvfp4 && backend.dtype != "fp8_ds_mla");
  backend.dtype = is_nvfp4 ? "nvfp4_ds_mla" : "fp8_ds_mla";
  backend.row = is_mxfp8 ? kMxfp8 : kFp8WithWideRope;
  backend.compressed_row = is_nvfp4 ? FindCacheDtype("nvfp4", layout) : backend.row;
  if (!is_mxfp8) {
    backend.page_alignment = 576;
    return;
  }
  // A block holds whole rows of both formats.
  const LayerCache row = {.kv_heads = 1, .head_dim = 512};
  backend.block_alignment =
      std::lcm(RowCost(row, backend.row, 1).stored, RowCost(row, backend.compressed_row, 1).stored);
}

}  // namespace

AttentionBackend ChooseBackend(const Layout& layout, const PagingOptions& options) {
  const AttentionForm form = FormOf(layout);
  CacheDtype dtype = FindCacheDtype(options.kv_cache_dtype, layout);
  const bool prefers_fp8 = layout.traits.kernels == Kernels::kKimiSparse ||
                           (layout.traits.fp8_on_blackwell && GenerationOf(options) == kBlackwell);
  if ((dtype.name == "auto" && prefers_fp8) ||
      (dtype.name == "fp8_ds_mla" && form == AttentionForm::kHeads)) {
    dtype = FindCacheDtype("fp8", layout);
  } else if (dtype.name == "auto" && options.model_bits == 32) {
    dtype = FindCacheDtype("float32", layout);
  }
  RequireFormatSuits(dtype, layout, form);
  const BackendRow& chosen =
      options.attention_backend.empty()
          ? BackendNamed(PreferredBackend(layout, options, form, dtype.bits < 16))
          : GivenBackend(options, form);
  AttentionBackend backend = {.name = chosen.name,
                              .dtype = dtype.name,
                              .row = dtype,
                              .compressed_row = dtype,
                              .index_key = IndexFormat(layout, options),
                              .skipped_row = {.bits = options.model_bits},
                              .block_multiple = chosen.block_multiple};
  if (form == AttentionForm::kHeads) FitHeads(layout, options, chosen.name, backend);
  if (layout.traits.kernels == Kernels::kStep5) FitStep5(layout, options, backend);
  if (form == AttentionForm::kSparseLatent) FitSparseLatent(layout, options, chosen.name, backend);
  if (form == AttentionForm::kCompressed) FitCompressed(layout, options, chosen.name, backend);
  if (layout.traits.kernels == Kernels::kDots3Note) FitDots3Note(layout, backend);
  if (layout.traits.kernels == Kernels::kNemotronSparse)
    FitNemotronSparse(layout, options, backend);
  const bool starts_with_window = layout.traits.kernels == Kernels::kDeepseekV4;
  backend.first_kernel_block = starts_with_window ? 64 : backend.block_multiple;
  if (form == AttentionForm::kLatent) FitSkippedLatent(layout, options, backend);
  backend.block_multiple =
      std::lcm(backend.block_multiple, std::max<Tokens>(layout.traits.block_multiple, 1));
  return backend;
}

Tokens LargestWindowBlock(const Layout& layout, const PagingOptions& options,
                          const LayerCache& cache, int bits) {
  constexpr std::array kFlashInferHeads = {64, 128, 256, 512};
  const std::string name = options.attention_backend.empty()
                               ? std::string(PreferredForHeads(layout, options, bits < 16))
                               : absl::AsciiStrToUpper(options.attention_backend);
  if (name != "FLASHINFER" || cache.v_head_dim != cache.head_dim ||
      std::ranges::count(kFlashInferHeads, cache.head_dim) == 0) {
    return kNever;
  }
  const int gpus = options.tensor_parallel_size;
  const bool is_grouped =
      layout.attention_heads == 0 || layout.attention_heads / gpus > HeadsPerGpu(cache, gpus);
  return GenerationOf(options) == kBlackwell && is_grouped && cache.head_dim < 512 ? 1024 : 64;
}

PagingOptions WithLastResortBackend(const Layout& layout, PagingOptions options) {
  if (options.attention_backend.empty() && FormOf(layout) == AttentionForm::kLatent) {
    options.attention_backend = "TRITON_MLA";
  }
  options.language_model_only = true;
  return options;
}

Tokens BlockSizeMultiple(const Layout& layout, const PagingOptions& options) {
  const AttentionBackend backend = ChooseBackend(layout, WithLastResortBackend(layout, options));
  return backend.lengthens_index_blocks ? BackendNamed("FLASHMLA_SPARSE").block_multiple
                                        : backend.block_multiple;
}

}  // namespace kvsim::internal
