// Which layers are full, sliding, chunked or state. Each family has its own way to say it.
#include <algorithm>
#include <array>
#include <utility>

#include "model/config/config.h"

namespace kvsim::internal {
namespace {

using LayerTypes = std::vector<LayerType>;
using enum LayerType;

struct LayerName {
  std::string_view name;
  LayerType type;
};

constexpr auto kLayerNames = std::to_array<LayerName>({
    {"full_attention", kFull},
    {"attention", kFull},
    {"indexed_attention", kFull},
    {"deepseek_sparse_attention", kFull},
    {"compressed_sparse_attention", kFull},
    {"heavily_compressed_attention", kFull},
    {"sliding_attention", kSliding},
    {"chunked_attention", kChunked},
    {"linear_attention", kState},
    {"mamba", kState},
    {"conv", kState},
    {"mlp", kMlp},
    {"moe", kMoe},
    // The letters of hybrid_override_pattern.
    {"*", kFull},
    {"M", kState},
    {"-", kMlp},
    {"E", kMoe},
});

LayerTypes FromNames(const Fields& text, std::string_view key, std::vector<std::string> names,
                     std::int64_t layers) {
  LayerTypes types;
  for (const std::string& name : PerLayer(text, key, std::move(names), layers)) {
    types.push_back(LayerTypeNamed(text, key, name));
  }
  return types;
}

LayerTypes FromFlags(const Fields& text, std::string_view key, std::int64_t layers, LayerType one,
                     LayerType zero) {
  LayerTypes types;
  for (const std::int64_t flag : PerLayer(text, key, text.Ints(key), layers)) {
    if (flag > 1) RefuseConfig(text, key, "has the unknown layer type " + std::to_string(flag));
    types.push_back(flag == 1 ? one : zero);
  }
  return types;
}

// Gives `type` to the layers that `key` lists, counting from `first`.
LayerTypes Mark(const Fields& text, std::string_view key, LayerType type, LayerTypes types,
                std::int64_t first = 0) {
  for (const std::int64_t id : text.Ints(key)) {
    if (id < first || id - first >= std::ssize(types)) {
      text.Refuse(key, "lists layer " + std::to_string(id) + ", which the model does not have");
    }
    types[id - first] = type;
  }
  return types;
}

// One layer of each period is full: by default the last.
LayerTypes Periodic(std::int64_t layers, std::int64_t period, LayerType others,
                    std::optional<std::int64_t> offset = std::nullopt) {
  LayerTypes types(layers, others);
  for (std::int64_t i = offset.value_or(period - 1); i < layers; i += period) types[i] = kFull;
  return types;
}

std::optional<LayerTypes> ListedTypes(const Fields& text, std::int64_t layers) {
  if (const std::vector<Tokens> windows = ListedWindows(text); !windows.empty()) {
    text.Dismiss({"layer_types"});
    LayerTypes types;
    for (std::int64_t i = 0; i < layers; ++i) {
      types.push_back(windows[i % std::ssize(windows)] > 0 ? kSliding : kFull);
    }
    return types;
  }
  if (const auto key = text.Spelling({"layer_types", "layers_block_type"}); text.IsSet(key)) {
    return FromNames(text, key, text.Texts(key), layers);
  }
  if (text.IsSet("hybrid_override_pattern")) {
    std::vector<std::string> letters;
    for (const char letter : text.Text("hybrid_override_pattern")) letters.emplace_back(1, letter);
    return FromNames(text, "hybrid_override_pattern", letters, layers);
  }
  if (text.IsSet("hybrid_layer_pattern")) {
    return FromFlags(text, "hybrid_layer_pattern", layers, kSliding, kFull);
  }
  if (text.Has("local_layer_ids")) {
    return Mark(text, "local_layer_ids", kSliding, LayerTypes(layers, kFull));
  }
  return std::nullopt;
}

std::optional<LayerTypes> StateHybridTypes(const Fields& text, std::int64_t layers) {
  if (text.IsSet("attn_type_list")) return FromFlags(text, "attn_type_list", layers, kFull, kState);
  if (const auto linear = text.Child("linear_attn_config")) {
    if (!linear->Has("kda_layers")) RefuseConfig(*linear, "kda_layers", "is missing");
    return Mark(*linear, "kda_layers", kState, LayerTypes(layers, kFull), /*first=*/1);
  }
  if (text.Has("full_attention_interval")) {
    return Periodic(layers, text.Int("full_attention_interval"), kState);
  }
  if (text.IsSet("layer_group_size") && text.Has("kvsim_state")) {
    LayerTypes types = Periodic(layers, text.Int("layer_group_size"), kState);
    // With delta nets, the layers past the last whole group are all attention.
    const std::int64_t rest = text.Has("kda_safe_gate") ? layers % text.Int("layer_group_size") : 0;
    std::fill(types.end() - rest, types.end(), kFull);
    return types;
  }
  if (text.Has("attn_layer_period")) {
    if (!text.Has("attn_layer_offset")) RefuseConfig(text, "attn_layer_offset", "is missing");
    return Periodic(layers, text.Int("attn_layer_period"), kState,
                    text.IntOr("attn_layer_offset", 0));
  }
  if (const auto key = text.Spelling({"attn_layer_indices", "full_attn_idxs"}); text.Has(key)) {
    return Mark(text, key, kFull, LayerTypes(layers, kState));
  }
  if (text.Text("kvsim_state").starts_with("mamba")) return LayerTypes(layers, kState);
  return std::nullopt;
}

std::optional<LayerTypes> ChunkedTypes(const Fields& text, std::int64_t layers) {
  if (!text.Has("no_rope_layer_interval") || !text.IsSet("attention_chunk_size"))
    return std::nullopt;
  if (text.IsSet("no_rope_layers"))
    return FromFlags(text, "no_rope_layers", layers, kChunked, kFull);
  return Periodic(layers, text.Int("no_rope_layer_interval"), kChunked);
}

bool HasWindow(const Fields& text) {
  const bool switched_off = text.Has("use_sliding_window") && !text.Flag("use_sliding_window");
  return text.IsSet(text.Spelling({"sliding_window", "local_attention_window"})) && !switched_off;
}

LayerTypes WindowTypes(const Fields& text, std::int64_t layers) {
  const std::string_view period =
      text.Spelling({"sliding_window_pattern", "_sliding_window_pattern",
                     "global_attn_every_n_layers", "global_attention_every_n_layers"});
  const std::int64_t full_below = text.IntOr("max_window_layers", 0);
  const bool windowed = HasWindow(text) && !text.Has("kvsim_full_unless_listed");
  if (text.Has("kvsim_lacks_window_switch") && !text.Has(period) && text.IsSet("sliding_window") &&
      (!windowed || full_below > 0)) {
    RefuseConfig(text, windowed ? "max_window_layers" : "use_sliding_window",
                 "is not a key of this class, so vLLM may let every layer slide");
  }
  // Such a family has windows by default, unless the config turns them off.
  const bool turned_off =
      !windowed && (text.object().contains("sliding_window") || text.Has("use_sliding_window"));
  if (text.Has("kvsim_needs_layer_types") && !turned_off) {
    RefuseConfig(text, "layer_types", "is missing, so it is not clear which layers slide");
  }
  LayerTypes types(layers, windowed ? kSliding : kFull);
  if (!windowed) return types;
  if (text.Has(period)) return Periodic(layers, text.Int(period), kSliding);
  if (text.Text("cache_implementation") == "hybrid") {
    RefuseConfig(text, "cache_implementation", "is hybrid, but no key says which layers slide");
  }
  if (!text.Has("kvsim_every_layer_slides")) {
    std::fill_n(types.begin(), std::min(full_below, layers), kFull);
  }
  return types;
}

}  // namespace

std::vector<Tokens> ListedWindows(const Fields& text) {
  const std::string key = text.Text("kvsim_window_list");
  if (key.empty() || !text.IsSet(key)) return {};
  const Json& list = *text.Find(key);
  if (!list.is_array()) return {text.Int(key, kMaxTokens)};
  std::vector<Tokens> windows;
  for (const Json& entry : list) {
    // A pair is FlashAttention's: the tokens before the query, and those after it.
    const bool is_pair = entry.is_array() && entry.size() == 2;
    const Json& size = is_pair ? entry[0] : entry;
    if (!size.is_null() && (!size.is_number_integer() || size >= kMaxTokens)) {
      text.Refuse(key, "must give each layer a window or null");
    }
    windows.push_back(size.is_null() || size <= 0 ? 0 : size.get<Tokens>() + (is_pair ? 1 : 0));
  }
  return windows;
}

LayerType LayerTypeNamed(const Fields& text, std::string_view key, const std::string& name) {
  const auto own = text.Child("kvsim_layer_names");
  const std::string usual = own && own->Has(name) ? own->Text(name) : name;
  const auto* found = std::ranges::find(kLayerNames, usual, &LayerName::name);
  if (found == kLayerNames.end()) {
    RefuseConfig(text, key, "has the unknown layer type \"" + name + "\"");
  }
  return found->type;
}

std::vector<LayerType> ReadLayerTypes(const Fields& text, std::int64_t layers) {
  std::optional<LayerTypes> types = ListedTypes(text, layers);
  if (types) {
    for (const std::string& key : text.Texts("kvsim_unused")) text.Dismiss({key});
    // A list wins over the rules that it was made from.
    text.Dismiss({"sliding_window_pattern", "_sliding_window_pattern", "global_attn_every_n_layers",
                  "attention_chunk_size", "hybrid_override_pattern", "hybrid_layer_pattern",
                  "local_layer_ids", "attn_type_list", "full_attention_interval",
                  "attn_layer_period", "attn_layer_offset", "attn_layer_indices", "full_attn_idxs",
                  "layer_group_size", "prefix_dense_sliding_window_pattern"});
    if (std::ranges::count(*types, kState) == 0) {
      text.Dismiss({"sliding_window", "sliding_window_size"});
    } else if (text.Has("kvsim_every_layer_slides") && HasWindow(text)) {
      std::ranges::replace(*types, kFull, kSliding);
    }
  }
  if (!types) types = StateHybridTypes(text, layers);
  if (!types) types = ChunkedTypes(text, layers);
  if (!types) types = WindowTypes(text, layers);
  if (text.Has("use_sliding_window") && !text.Flag("use_sliding_window")) {
    if (std::ranges::count(*types, kSliding) > 0) {
      RefuseConfig(text, "use_sliding_window", "is false, yet some layers are listed as sliding");
    }
    text.Dismiss({"sliding_window"});
  }
  if (text.Has("kvsim_windows_all_or_none") && std::ranges::count(*types, kFull) > 0) {
    std::ranges::replace(*types, kSliding, kFull);
  }
  if (text.Has("kvsim_last_layer_is_full")) types->back() = kFull;
  text.Dismiss({"max_window_layers", "cache_implementation", "layer_switch"});
  return Mark(text, "cross_attention_layers", kCrossAttention, *types);
}

}  // namespace kvsim::internal
