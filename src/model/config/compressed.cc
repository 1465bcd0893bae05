// DeepSeek-V4: every layer keeps a window of latent rows, and some keep all tokens, compressed.
#include <algorithm>

#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kIndexedRatio = 4;
constexpr std::int64_t kDenseRatio = 128;

// The tokens in a row of each layer; 0 if it has only its window.
std::vector<std::int64_t> CompressRatios(const Fields& text, std::size_t layers) {
  const auto rates = text.Child("compress_rates");
  std::vector<std::int64_t> ratios = text.Ints("compress_ratios");
  if (rates) rates->Dismiss({"compressed_sparse_attention", "heavily_compressed_attention"});
  if (rates && ratios.empty()) {
    for (const std::string& type : text.Texts("layer_types"))
      ratios.push_back(rates->IntOr(type, 0));
  }
  return PerLayer(text, "compress_ratios", ratios, layers);
}

// A compressor keeps a value and a score for each number of its unfinished rows.
LayerCache CompressorBuffer(std::int64_t width, Tokens tokens, Tokens block_size) {
  return {.retention = Retention::kSliding,
          .window = tokens,
          .kv_heads = 1,
          .head_dim = std::min(2 * width, kMaxWidth),
          .block_size = block_size,
          .buffer_bits = 32};
}

// In V4, indexed rows overlap their neighbours, so their compressors keep twice the tokens, twice.
void AddV4Compressors(const LayerCache& compressed, Layer& layer) {
  if (compressed.index_dim == 0) {
    layer.push_back(CompressorBuffer(compressed.head_dim, kDenseRatio, 8));
    return;
  }
  for (const std::int64_t width : {compressed.head_dim, compressed.index_dim}) {
    layer.push_back(CompressorBuffer(2 * width, 2 * kIndexedRatio, 4));
  }
}

}  // namespace

void AddCompressed(const Fields& text, Layout& layout) {
  const std::vector<std::int64_t> ratios = CompressRatios(text, layout.layers.size());
  // In V4.1 only these layers store compressed rows, and the others read theirs.
  const std::vector<std::int64_t> owners = text.Ints("kv_source_layer_ids");
  const bool is_v41 = !owners.empty();
  layout.traits.kernels = is_v41 ? Kernels::kDeepseekV41 : Kernels::kDeepseekV4;
  const std::int64_t width = text.Int("head_dim");
  const LayerCache row = {.kv_heads = text.Int("num_key_value_heads", 1),
                          .head_dim = width,
                          .rope_dim = text.IntOr("qk_rope_head_dim", 0, width - 1)};
  LayerCache window = row;
  window.retention = Retention::kSliding;
  window.window = text.Int("sliding_window", kMaxTokens);
  window.block_size = is_v41 ? 32 : 64;
  text.Dismiss({"index_source_layer_ids", "index_head_dim", "index_topk"});
  for (std::size_t i = 0; i < layout.layers.size(); ++i) {
    Layer& layer = layout.layers[i] = {window};
    if (ratios[i] == 0 || (is_v41 && std::ranges::count(owners, i) == 0)) continue;
    if (!is_v41 && ratios[i] != kIndexedRatio && ratios[i] != kDenseRatio) {
      RefuseConfig(text, "compress_ratios", "has a ratio that may or may not come with an index");
    }
    LayerCache compressed = row;
    compressed.tokens_per_row = std::min(ratios[i], kMaxWidth);
    if (is_v41 || ratios[i] == kIndexedRatio) {
      compressed.index_dim = text.Int("index_head_dim");
      compressed.tokens_per_index = compressed.tokens_per_row;
    }
    layer.push_back(compressed);
    if (!is_v41) {
      AddV4Compressors(compressed, layer);
    } else if (ratios[i] > 1) {
      layer.emplace_back(CompressorBuffer(width, compressed.tokens_per_row, 8)).ring = true;
    }
  }
  if (is_v41) {
    layout.notes.emplace_back(
        "windows are cached like any others; by default vLLM computes them again after a hit");
  }
}

}  // namespace kvsim::internal
