// Sparse attention: the keys that an indexer keeps, and the layers that have one.
#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "model/caches.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

// Step5's, unless it is switched off.
std::optional<Fields> SummaryConfig(const Fields& text) {
  const auto sparse = text.Child("sparse_config");
  if (!sparse) return std::nullopt;
  if (!text.Has("kvsim_summarises_regions")) {
    RefuseConfig(text, "sparse_config", "may change the cache, and kvsim does not know how");
  }
  // vLLM takes only one value of each of its other sizes.
  for (const auto& item : sparse->object().items()) sparse->Dismiss({item.key()});
  return !sparse->Has("enabled") || sparse->Flag("enabled") ? sparse : std::nullopt;
}

void AddLatentIndex(const Fields& text, LayerCache& cache) {
  text.Dismiss({"index_topk"});
  cache.index_dim = text.IntOr("index_head_dim", 0);
  if (const auto dsa = text.Child("dsa_config")) {
    if (!text.Has("kvsim_packs_states")) {
      RefuseConfig(text, "dsa_config", "is known only in the classes of Kimi-K3");
    }
    dsa->Dismiss({"index_topk", "index_num_heads", "index_rope_dim", "indexer_use_fp8",
                  "index_skip_topk_offset"});
    dsa->IntOr("index_topk_freq", 1, 1);
    cache.index_dim = dsa->IntOr("index_head_dim", 64);
  }
  if (cache.index_dim == 0) return;
  cache.rope_dim = text.IntOr("qk_rope_head_dim", 0);
  cache.tokens_per_index =
      std::max<Tokens>(text.IntOr({"index_kpool", "compressed_indexer_compress_ratio"}, 1), 1);
  text.Dismiss({"index_kpool_compress", "index_kpool_always_select_tail"});
}

bool ReusesIndex(const Fields& text, std::int64_t layer) {
  const std::int64_t period = std::max<std::int64_t>(text.IntOr("index_topk_freq", 1), 1);
  const std::int64_t offset = text.IntOr("index_skip_topk_offset", 2);
  const std::string pattern = text.Text("index_topk_pattern");
  if (!pattern.empty()) return layer < std::ssize(pattern) && pattern[layer] == 'S';
  return std::max<std::int64_t>(layer - offset + 1, 0) % period != 0;
}

// Whether each layer makes a choice of its own, if it is sparse.
std::vector<bool> ChoosingLayers(const Fields& text, std::size_t layers) {
  std::vector<bool> chooses(layers, true);
  if (text.IsSet("indexer_types")) {
    text.Dismiss({"index_topk_freq", "index_topk_pattern", "index_skip_topk_offset"});
    const auto kinds = PerLayer(text, "indexer_types", text.Texts("indexer_types"), layers);
    for (std::size_t i = 0; i < layers; ++i) {
      if (kinds[i] != "full" && kinds[i] != "shared") {
        RefuseConfig(text, "indexer_types", "has the unknown type \"" + kinds[i] + "\"");
      }
      chooses[i] = kinds[i] == "full";
    }
  } else if (text.IsSet("kv_lora_rank") && text.IsSet("index_head_dim")) {
    for (std::size_t i = 0; i < layers; ++i) {
      chooses[i] = !ReusesIndex(text, static_cast<std::int64_t>(i));
    }
  }
  return chooses;
}

std::vector<bool> SparseLayers(const Fields& text, const Caches& caches) {
  const std::size_t layers = caches.size();
  std::vector<bool> sparse(layers, !text.Has("kvsim_sparse_if_listed"));
  if (const auto config = text.Child("sparse_attention_config")) {
    const auto list = [&](const char* key) {
      return PerLayer(*config, key, config->Ints(key), layers);
    };
    const std::vector<std::int64_t> used = list("sparse_attention_freq");
    if (used != list("sparse_disable_index_value") || !config->Flag("use_sparse_attention")) {
      RefuseConfig(text, "sparse_attention_config",
                   "must give each sparse layer an index of keys alone");
    }
    sparse.assign(used.begin(), used.end());
  } else if (const auto dsa = text.Child("dsa_config")) {
    const std::string_view key = dsa->Spelling({"dsa_layers", "layers"});
    const std::vector<std::int64_t> listed = dsa->Ints(key);
    for (std::size_t i = 0; i < layers; ++i) {
      if (caches[i] && std::ranges::count(listed, i + 1) == 0) {
        RefuseConfig(*dsa, key, "leaves out some of the attention layers");
      }
    }
  } else if (text.Has("kvsim_sparse_if_listed")) {
    const std::vector<std::string> names = text.Texts("layer_types");
    for (std::size_t i = 0; i < std::min(layers, names.size()); ++i) {
      sparse[i] = names[i] != "full_attention";
    }
  }
  return sparse;
}

}  // namespace

void AddIndex(const Fields& text, LayerCache& cache) {
  if (cache.is_latent()) {
    AddLatentIndex(text, cache);
  } else if (text.Has("kvsim_indexes_heads")) {
    text.Dismiss({"index_head_dim"});
    if (!text.IsSet("index_topk")) return;
    cache.index_dim = text.Int("index_head_dim");
    cache.index_bits = 16;
  } else if (text.IsSet("indexer_head_dim")) {
    cache.index_dim = text.Int("indexer_head_dim") * text.IntOr("indexer_kv_heads", 1, 1);
    cache.tokens_per_index = text.Int("indexer_compress_ratio");
  } else if (const auto summary = SummaryConfig(text)) {
    cache.index_dim = summary->IntOr("proxy_dim", 256);
    cache.tokens_per_index = std::max<Tokens>(summary->IntOr("region_block_size", 8), 1);
    cache.index_bits = 8;
  } else if (const auto sparse = text.Child("sparse_attention_config")) {
    cache.index_dim = sparse->Int("sparse_index_dim");
  } else if (text.Has("kvsim_sparse_if_listed")) {
    cache.index_dim = text.IntOr("index_head_dim", 0);
  }
}

void DropUnownedIndexes(const Fields& text, Caches& caches) {
  const std::vector<bool> sparse = SparseLayers(text, caches);
  const std::vector<bool> chooses = ChoosingLayers(text, caches.size());
  for (std::size_t i = 0; i < caches.size(); ++i) {
    auto& cache = caches[i];
    if (!cache) continue;
    if (!sparse[i] || !chooses[i]) cache->index_dim = 0;
    if (!sparse[i]) cache->rope_dim = 0;
  }
}

void ReadIndexFormat(const Fields& text, const std::optional<Fields>& scheme, Layout& layout) {
  if (!text.Has("kvsim_indexes_heads")) return;
  const std::string format = text.Text("sdsa_indexer_dtype");
  if (format != "auto" && format != "nvfp4" && format != "bf16") {
    text.Refuse("sdsa_indexer_dtype", "must be auto, nvfp4 or bf16");
  }
  if (!AnyCache(layout, HasIndex)) return;
  layout.traits.kernels = Kernels::kNemotronSparse;
  const auto narrow = [](std::vector<Layer>& layers) {
    for (LayerCache& cache : layers | std::views::join) {
      if (HasIndex(cache)) cache.index_bits = 4;
    }
  };
  const bool follows_weights = format == "auto" && scheme;
  const auto is_narrow = [&](const char* module) {
    return format == "nvfp4" || (follows_weights && QuantisesModule(*scheme, module));
  };
  if (is_narrow("indexer")) narrow(layout.layers);
  if (is_narrow("indexer") && is_narrow("mtp")) narrow(layout.draft_layers);
  if (follows_weights) {
    layout.notes.push_back(
        absl::StrCat("index keys are taken to be ", is_narrow("indexer") ? "nvfp4" : "bf16",
                     ", like the indexer's weights; sdsa_indexer_dtype in the config settles it"));
  }
}

LayerCache IndexRing(const Fields& text, const LayerCache& cache) {
  constexpr std::int64_t kPositions = 3;  // of multimodal RoPE
  LayerCache ring = {.retention = Retention::kSliding,
                     .window = cache.tokens_per_index,
                     .kv_heads = 1,
                     .head_dim = 2 * cache.index_dim,  // a key and its gate
                     .buffer_bits = 16,
                     .ring = true};
  if (text.Has("compressed_indexer_compress_ratio")) {
    ring.head_dim = cache.index_dim + kPositions;
    ring.buffer_bits = 32;
  } else if (text.IsSet("indexer_head_dim")) {
    const auto rope = text.Child("rope_parameters");
    const bool keeps_positions = rope && rope->Has("mrope_section");  // of 64 bits each
    ring.head_dim = cache.index_dim + (keeps_positions ? 4 * kPositions : 0);
  }
  ring.head_dim = std::min(ring.head_dim, kMaxWidth);
  return ring;
}

}  // namespace kvsim::internal
