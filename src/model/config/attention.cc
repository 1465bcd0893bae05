// What each attention layer stores.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kMaxPasses = 8;

std::int64_t KvHeads(const Fields& text) {
  const std::string_view key =
      text.Spelling({"num_key_value_heads", "num_kv_heads", "n_head_kv", "n_kv_heads",
                     "multi_query_group_num", "num_query_groups", "num_attention_groups"});
  const bool grouped = text.Flag("multi_query_attention");
  const bool new_falcon = text.Flag("new_decoder_architecture") || text.Has("n_head_kv");
  if (text.Flag("multi_query") && !new_falcon) {
    if (text.IntOr("num_key_value_heads", 1) > 1)
      RefuseConfig(text, "multi_query", "means one KV head, but more are stated");
    return 1;
  }
  if (key == "multi_query_group_num" && !grouped) return QueryHeads(text);
  if (text.Has(key) || grouped) return text.Int(key);
  if (const auto attention = text.Child("attn_config")) {
    if (attention->Text("attn_type") == "multiquery_attention") return 1;
    if (attention->Has("kv_n_heads")) return attention->Int("kv_n_heads");
  }
  return QueryHeads(text);
}

std::int64_t HeadWidth(const Fields& text) {
  const std::string_view key =
      text.Spelling({"head_dim", "attention_head_dim", "kv_channels", "hidden_size_per_head"});
  if (text.IsSet("kv_lora_rank") && text.IsSet("qk_nope_head_dim")) return PlainHeadWidth(text);
  if (text.IsSet(key)) return text.Int(key);
  const std::int64_t width = ModelWidth(text);
  const std::int64_t heads = QueryHeads(text);
  if (width % heads != 0)
    RefuseConfig(text, key, "is missing, and the heads do not divide the width");
  return width / heads;
}

// Takes the sizes that `fields` has. V is as wide as K unless it is given.
void Resize(LayerCache& cache, const Fields& fields, Fields::Spellings heads,
            std::string_view width, std::string_view v_width = "v_head_dim") {
  if (fields.Has(fields.Spelling(heads))) cache.kv_heads = fields.Int(heads);
  if (fields.Has(width)) {
    if (cache.v_head_dim == cache.head_dim) cache.v_head_dim = fields.Int(width);
    cache.head_dim = fields.Int(width);
  }
  if (fields.IsSet(v_width)) cache.v_head_dim = fields.Int(v_width);
}

// Gemma 4 and others size their sliding and full layers apart.
LayerCache HeadsOfType(const Fields& text, LayerType type) {
  LayerCache cache = {.kv_heads = KvHeads(text), .head_dim = HeadWidth(text)};
  cache.v_head_dim = text.IsSet("v_head_dim") ? text.Int("v_head_dim") : cache.head_dim;
  text.Dismiss({"swa_num_key_value_heads", "swa_head_dim", "swa_v_head_dim", "global_head_dim",
                "num_global_key_value_heads", "attention_k_eq_v"});
  if (type == LayerType::kSliding) {
    cache.kv_heads *= text.IntOr("kvsim_sliding_head_factor", 1);
    Resize(cache, text, {"swa_num_key_value_heads"}, "swa_head_dim", "swa_v_head_dim");
    if (const auto other = text.Child("attention_other_setting");
        other && other->Text("attention_type") == "sliding_attention") {
      Resize(cache, *other, {"num_attention_groups"}, "head_dim");
    }
  } else if (!text.Has("per_layer_config")) {
    const char* heads = text.Flag("attention_k_eq_v") ? "num_global_key_value_heads" : "";
    Resize(cache, text, {heads}, "global_head_dim");
  }
  // Latent layers that are cached as whole heads pad V to the width of K.
  if (text.IsSet("kv_lora_rank")) cache.v_head_dim = cache.head_dim;
  return cache;
}

bool IsLatent(const Fields& text) {
  // A rank that is written, even as null, settles what the other latent sizes mean.
  if (text.Has("kv_lora_rank") || text.object().contains("kv_lora_rank")) {
    text.Dismiss({"qk_rope_head_dim", "qk_nope_head_dim", "qk_head_dim"});
  }
  return text.Has("use_mla") ? text.Flag("use_mla") : text.IsSet("kv_lora_rank");
}

LayerCache LatentRow(const Fields& text) {
  text.Dismiss({"num_key_value_heads", "n_kv_heads", "head_dim", "v_head_dim"});
  if (!text.Has("qk_rope_head_dim")) RefuseConfig(text, "qk_rope_head_dim", "is missing");
  const std::int64_t rope = text.IntOr("qk_rope_head_dim", 0);
  LayerCache cache = {.kv_heads = 1,
                      .head_dim = text.Int("kv_lora_rank", kMaxWidth - rope) + rope,
                      .index_dim = text.IntOr("index_head_dim", 0)};
  if (text.Has("kvsim_sparse_if_listed") && !text.IsSet("layer_types")) cache.index_dim = 0;
  text.Dismiss({"index_topk"});
  if (cache.index_dim > 0) {
    cache.rope_dim = rope;
    cache.tokens_per_index = std::max<Tokens>(text.IntOr("index_kpool", 1), 1);
    text.Dismiss({"index_kpool_compress", "index_kpool_always_select_tail"});
  }
  return cache;
}

std::optional<LayerCache> CacheOfType(const Fields& text, LayerType type) {
  if (type != LayerType::kFull && type != LayerType::kSliding && type != LayerType::kChunked) {
    return std::nullopt;
  }
  LayerCache cache = IsLatent(text) ? LatentRow(text) : HeadsOfType(text, type);
  if (type == LayerType::kSliding) {
    cache.retention = Retention::kSliding;
    cache.window = text.Int(text.Spelling({"sliding_window", "sliding_window_size"}), kMaxTokens);
  } else if (type == LayerType::kChunked) {
    cache.retention = Retention::kChunked;
    cache.window = text.Int("attention_chunk_size", kMaxTokens);
  } else if (text.IsSet("indexer_head_dim")) {
    cache.index_dim = text.Int("indexer_head_dim") * text.IntOr("indexer_kv_heads", 1, 1);
    cache.tokens_per_index = text.Int("indexer_compress_ratio");
  }
  return cache;
}

using Caches = std::vector<std::optional<LayerCache>>;

void ApplyPerLayerSizes(const Fields& text, Caches& caches) {
  if (const auto overrides = text.Child("per_layer_config")) {
    for (const auto& item : overrides->object().items()) {
      std::size_t layer = 0;
      const auto sizes = overrides->Child(item.key());
      if (!absl::SimpleAtoi(item.key(), &layer) || layer >= caches.size()) {
        RefuseConfig(*overrides, item.key(), "is not the number of a layer");
      }
      if (auto& cache = caches[layer]; cache && sizes) {
        Resize(*cache, *sizes, {"num_key_value_heads"}, "head_dim");
      }
    }
  }
  const std::vector<Fields> blocks = text.Children("block_configs");
  if (!blocks.empty() && blocks.size() != caches.size()) {
    text.Refuse("block_configs", "must have an entry for each layer");
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const auto attention = blocks[i].Child("attention");
    auto& cache = caches[i];
    if (!attention || !cache) RefuseConfig(text, "block_configs", "has blocks of an unknown kind");
    attention->Dismiss({"n_heads_in_group"});
    if (attention->Flag("no_op") || attention->Flag("replace_with_linear")) {
      cache.reset();
    } else {
      cache->kv_heads = CeilDiv(QueryHeads(text), attention->Int("n_heads_in_group"));
    }
  }
}

bool ReusesIndex(const Fields& text, std::int64_t layer) {
  const std::int64_t period = std::max<std::int64_t>(text.IntOr("index_topk_freq", 1), 1);
  const std::int64_t offset = text.IntOr("index_skip_topk_offset", 2);
  const std::string pattern = text.Text("index_topk_pattern");
  if (!pattern.empty()) return layer < std::ssize(pattern) && pattern[layer] == 'S';
  return std::max<std::int64_t>(layer - offset + 1, 0) % period != 0;
}

// Only some layers may own an index; the others reuse an earlier layer's choice.
void ApplyIndexOwners(const Fields& text, Caches& caches) {
  const auto set_index = [&](std::size_t layer, std::int64_t width) {
    if (auto& cache = caches[layer]) cache->index_dim = width;
  };
  if (text.IsSet("indexer_types")) {
    text.Dismiss({"index_topk_freq", "index_topk_pattern", "index_skip_topk_offset"});
    const auto kinds = PerLayer(text, "indexer_types", text.Texts("indexer_types"), caches.size());
    for (std::size_t i = 0; i < caches.size(); ++i) {
      if (kinds[i] != "full" && kinds[i] != "shared") {
        RefuseConfig(text, "indexer_types", "has the unknown type \"" + kinds[i] + "\"");
      }
      if (kinds[i] == "shared") set_index(i, 0);
    }
  } else if (IsLatent(text) && text.IsSet("index_head_dim")) {
    for (std::size_t i = 0; i < caches.size(); ++i) {
      if (ReusesIndex(text, static_cast<std::int64_t>(i))) set_index(i, 0);
    }
  }
  if (const auto sparse = text.Child("sparse_attention_config")) {
    const auto used = PerLayer(*sparse, "sparse_attention_freq",
                               sparse->Ints("sparse_attention_freq"), caches.size());
    const auto key_only = PerLayer(*sparse, "sparse_disable_index_value",
                                   sparse->Ints("sparse_disable_index_value"), caches.size());
    if (used != key_only || !sparse->Flag("use_sparse_attention")) {
      RefuseConfig(text, "sparse_attention_config",
                   "must give each sparse layer an index of keys alone");
    }
    for (std::size_t i = 0; i < caches.size(); ++i) {
      if (used[i] > 0) set_index(i, sparse->Int("sparse_index_dim"));
    }
  }
}

// The raw keys from which the next pooled index key is made.
LayerCache IndexRing(const Fields& text, const LayerCache& cache) {
  constexpr std::int64_t kPositionNumbers = 12;  // three 64-bit positions of multimodal RoPE
  const auto rope = text.Child("rope_parameters");
  const std::int64_t positions = rope && rope->Has("mrope_section") ? kPositionNumbers : 0;
  return {.retention = Retention::kSliding,
          .window = cache.tokens_per_index,
          .kv_heads = 1,
          .head_dim = std::min(cache.index_dim + (cache.is_latent() ? cache.index_dim : positions),
                               kMaxWidth),
          .buffer_bits = 16,
          .ring = true};
}

Layer LayerOf(const Fields& text, const LayerCache& cache, std::int64_t copies) {
  Layer layer(copies, cache);
  if (cache.index_dim > 0 && cache.tokens_per_index > 1) layer.push_back(IndexRing(text, cache));
  return layer;
}

}  // namespace

void AddAttention(const Fields& text, const std::vector<LayerType>& types,
                  std::vector<Layer>& layers) {
  Caches caches;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const std::size_t first = std::ranges::find(types, types[i]) - types.begin();
    caches.push_back(first < i ? caches[first] : CacheOfType(text, types[i]));
  }
  ApplyPerLayerSizes(text, caches);
  ApplyIndexOwners(text, caches);
  const std::int64_t owners =
      std::ssize(types) - text.IntOr("num_kv_shared_layers", 0, std::ssize(types) - 1);
  const std::string_view passes = text.Spelling({"total_ut_steps", "kvsim_attentions_per_layer"});
  const std::int64_t copies = text.Has(passes) ? text.Int(passes, kMaxPasses) : 1;
  for (std::int64_t i = 0; i < owners; ++i) {
    if (const auto& cache = caches[i]) layers[i] = LayerOf(text, *cache, copies);
  }
}

Layer DraftAttention(const Fields& text, LayerType type) {
  const std::optional<LayerCache> cache = CacheOfType(text, type);
  return cache ? LayerOf(text, *cache, 1) : Layer();
}

}  // namespace kvsim::internal
