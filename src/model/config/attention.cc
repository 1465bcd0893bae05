// What each attention layer stores.
#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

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
  if (text.IsSet("param_sink_number")) {
    const std::int64_t rope = text.Int("qk_rope_dim", kMaxWidth - 1);
    return text.Int("qk_nope_dim", kMaxWidth - rope) + rope;
  }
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
  const char* v_width = text.IsSet("param_sink_number") ? "v_channels" : "v_head_dim";
  cache.v_head_dim = text.IsSet(v_width) ? text.Int(v_width) : cache.head_dim;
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

LayerCache LatentRow(const Fields& text, LayerType type) {
  text.Dismiss({"num_key_value_heads", "n_kv_heads", "head_dim", "v_head_dim"});
  if (type == LayerType::kSliding && text.Has("swa_kv_lora_rank")) {
    const std::int64_t rope = text.Int("swa_qk_rope_head_dim", kMaxWidth - 1);
    return {.kv_heads = 1, .head_dim = text.Int("swa_kv_lora_rank", kMaxWidth - rope) + rope};
  }
  if (!text.Has("qk_rope_head_dim")) RefuseConfig(text, "qk_rope_head_dim", "is missing");
  const std::int64_t rope = text.IntOr("qk_rope_head_dim", 0);
  const std::int64_t width = text.Int("kv_lora_rank", kMaxWidth - rope) + rope;
  const std::vector<std::int64_t> widths = text.Ints("kvsim_latent_widths");
  if (!widths.empty() && std::ranges::count(widths, width) == 0) {
    RefuseConfig(text, "kv_lora_rank", "gives a row that vLLM's MLA does not take for this family");
  }
  return {.kv_heads = 1, .head_dim = width};
}

std::string WindowKey(const Fields& text) {
  const std::string_view usual = text.Spelling(kWindowKeys);
  const std::string own = text.Text("kvsim_window_key");
  return text.IsSet(own) ? own : std::string(usual);
}

std::optional<LayerCache> CacheOfType(const Fields& text, LayerType type) {
  if (type != LayerType::kFull && type != LayerType::kSliding && type != LayerType::kChunked) {
    return std::nullopt;
  }
  LayerCache cache = IsLatent(text) ? LatentRow(text, type) : HeadsOfType(text, type);
  AddIndex(text, cache);
  if (type == LayerType::kFull) return cache;
  const bool slides = type == LayerType::kSliding;
  cache.retention = slides ? Retention::kSliding : Retention::kChunked;
  const std::vector<Tokens> listed = ListedWindows(text);
  cache.window = slides && !listed.empty()
                     ? std::ranges::max(listed)
                     : text.Int(slides ? WindowKey(text) : "attention_chunk_size", kMaxTokens);
  cache.index_dim = cache.index_bits = 0;
  cache.tokens_per_index = 1;
  return cache;
}

void ApplyPerLayerWindows(const Fields& text, Caches& caches) {
  const std::vector<Tokens> windows =
      text.IsSet("sliding_windows")
          ? PerLayer(text, "sliding_windows", text.Ints("sliding_windows"), caches.size())
          : ListedWindows(text);
  for (std::size_t i = 0; i < caches.size() && !windows.empty(); ++i) {
    auto& cache = caches[i];
    if (!cache || cache->retention != Retention::kSliding) continue;
    cache->window = windows[i % windows.size()];
    if (cache->window == 0)
      RefuseConfig(text, "sliding_windows", "gives a sliding layer no window");
  }
}

// A layer that reads the rows of an earlier one may still have an index of its own.
void DropSharedRows(const Fields& text, Caches& caches) {
  if (!text.IsSet("kv_source_layers")) return;
  const auto sources =
      PerLayer(text, "kv_source_layers", text.Ints("kv_source_layers"), caches.size());
  for (std::int64_t i = 0; i < std::ssize(caches); ++i) {
    auto& cache = caches[i];
    const std::int64_t source = sources[i];
    if (source == i || !cache) continue;
    if (source > i || sources[source] != source || !caches[source] || !cache->is_latent()) {
      RefuseConfig(text, "kv_source_layers", "must name earlier latent layers that store rows");
    }
    cache->head_dim = cache->rope_dim = 0;
    if (cache->index_dim == 0) cache.reset();
  }
}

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

// Each pass through a layer has caches of its own, unless the config says that they are shared.
Layer LayerOf(const Fields& text, const LayerCache& cache, std::int64_t passes) {
  const std::string mode = text.Text("recurrent_kv_cache_mode");
  if (!mode.empty() && mode != "per_loop" && mode != "last_loop") {
    RefuseConfig(text, "recurrent_kv_cache_mode", "has the unknown value \"" + mode + "\"");
  }
  const bool is_shared = text.Flag("loop_share_cache") || mode == "last_loop";
  Layer layer(is_shared ? 1 : passes * text.IntOr("kvsim_attentions_per_layer", 1, 2), cache);
  if (text.Has("loop_window_size")) {
    for (LayerCache& later : layer | std::views::drop(1)) {
      later.retention = Retention::kSliding;
      later.window = text.Int("loop_window_size", kMaxTokens);
    }
  }
  if (cache.index_dim > 0 && cache.tokens_per_index > 1) layer.push_back(IndexRing(text, cache));
  AddAttentionConvolutions(text, passes, layer);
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
  ApplyPerLayerWindows(text, caches);
  DropUnownedIndexes(text, caches);
  DropSharedRows(text, caches);
  const std::int64_t count = std::ssize(types);
  const std::int64_t owners = count - text.IntOr("num_kv_shared_layers", 0, count - 1);
  for (std::int64_t i = 0; i < owners; ++i) {
    if (const auto& cache = caches[i])
      layers[i] = LayerOf(text, *cache, PassesThrough(text, i, count));
  }
}

Layer DraftAttention(const Fields& text, LayerType type) {
  const std::optional<LayerCache> cache = CacheOfType(text, type);
  if (!cache) return {};
  // Where a layer has two attentions, a prediction module still has one.
  return text.Has("kvsim_attentions_per_layer") ? Layer{*cache} : LayerOf(text, *cache, 1);
}

}  // namespace kvsim::internal
