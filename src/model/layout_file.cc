#include "model/layout_file.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "model/cache_dtype.h"
#include "model/caches.h"
#include "model/paging/states.h"
#include "model/recorded_plan.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr int kLayoutVersion = 1;
constexpr std::array kRetentionNames = {"full", "sliding", "chunked", "state"};
constexpr std::array kMixerNames = {
    "other",        "mamba",     "mamba2",      "gated-delta",
    "kimi-delta",   "lightning", "convolution", "embedding-convolution",
    "gated-product"};
constexpr std::array kKernelNames = {"standard",    "deepseek-v4",    "deepseek-v4.1",
                                     "kimi-sparse", "hy-v4-flash",    "step5",
                                     "dots3-note",  "nemotron-sparse"};

// A key of the format that holds one integer member.
template <typename Struct>
struct IntKey {
  const char* name;
  std::int64_t Struct::* member;
  std::int64_t most;
};

constexpr auto kCacheKeys = std::to_array<IntKey<LayerCache>>({
    {"kv_heads", &LayerCache::kv_heads, kMaxWidth},
    {"head_dim", &LayerCache::head_dim, kMaxWidth},
    {"v_head_dim", &LayerCache::v_head_dim, kMaxWidth},
    {"rope_dim", &LayerCache::rope_dim, kMaxWidth},
    {"tokens_per_row", &LayerCache::tokens_per_row, kMaxWidth},
    {"index_dim", &LayerCache::index_dim, kMaxWidth},
    {"tokens_per_index", &LayerCache::tokens_per_index, kMaxWidth},
    {"index_bits", &LayerCache::index_bits, 32},
    {"window", &LayerCache::window, kMaxTokens},
    {"bytes", &LayerCache::state_bytes, kMaxStateBytes},
    {"checkpoint_alignment", &LayerCache::checkpoint_alignment, kMaxTokens},
    {"block_size", &LayerCache::block_size, kMaxTokens},
    {"buffer_bits", &LayerCache::buffer_bits, 32},
    {"copied_dim", &LayerCache::copied_dim, kMaxWidth},
    {"copied_heads", &LayerCache::copied_heads, kMaxWidth},
    {"output_window", &LayerCache::output_window, kMaxTokens},
});

constexpr auto kStateKeys = std::to_array<IntKey<StateShape>>({
    {"conv_channels", &StateShape::conv_channels, kMaxStateBytes},
    {"conv_columns", &StateShape::conv_columns, kMaxConvColumns},
    {"groups", &StateShape::groups, kMaxWidth},
    {"group_channels", &StateShape::group_channels, kMaxWidth},
    {"recurrent", &StateShape::recurrent, kMaxStateBytes},
    {"recurrent_bits", &StateShape::recurrent_bits, 32},
});

constexpr auto kTraitKeys = std::to_array<IntKey<ServingTraits>>({
    {"block_multiple", &ServingTraits::block_multiple, kMaxWidth},
    {"default_model_len", &ServingTraits::default_model_len, kMaxTokens},
    {"mtp_model_len", &ServingTraits::mtp_model_len, kMaxTokens},
    {"min_batched_tokens", &ServingTraits::min_batched_tokens, kMaxTokens},
    {"plain_head_dim", &ServingTraits::plain_head_dim, kMaxWidth},
    {"local_head_divisor", &ServingTraits::local_head_divisor, kMaxWidth},
    {"window_excess", &ServingTraits::window_excess, 1},
    {"prediction_modules", &ServingTraits::prediction_modules, kMaxLayers},
    {"vision_layers", &ServingTraits::vision_layers, kMaxWidth},
    {"vision_width", &ServingTraits::vision_width, kMaxWidth},
    {"window_pool_percent", &ServingTraits::window_pool_percent, 100},
    {"state_pool_percent", &ServingTraits::state_pool_percent, 100},
});

constexpr auto kTraitFlags = std::to_array<std::pair<const char*, bool ServingTraits::*>>({
    {"two_way_images", &ServingTraits::two_way_images},
    {"fp8_on_blackwell", &ServingTraits::fp8_on_blackwell},
    {"copies_caches", &ServingTraits::copies_caches},
    {"one_sglang_pool", &ServingTraits::one_sglang_pool},
    {"whole_heads_in_vllm", &ServingTraits::whole_heads_in_vllm},
    {"needs_remote_code", &ServingTraits::needs_remote_code},
    {"is_new_to_vllm", &ServingTraits::is_new_to_vllm},
    {"is_pooling", &ServingTraits::is_pooling},
    {"has_latent_sinks", &ServingTraits::has_latent_sinks},
    {"ignores_cache_dtype", &ServingTraits::ignores_cache_dtype},
    {"whole_prompts", &ServingTraits::whole_prompts},
    {"no_prefix_caching", &ServingTraits::no_prefix_caching},
    {"skips_only_plain_layers", &ServingTraits::skips_only_plain_layers},
    {"module_for_each_draft", &ServingTraits::module_for_each_draft},
});

constexpr auto kWeightKeys = std::to_array<IntKey<Weights>>({
    {"bytes", &Weights::bytes, kMaxWeightBytes},
    {"embedding_bytes", &Weights::embedding_bytes, kMaxWeightBytes},
    {"head_bytes", &Weights::head_bytes, kMaxWeightBytes},
    {"encoder_bytes", &Weights::encoder_bytes, kMaxWeightBytes},
    {"expert_bytes", &Weights::expert_bytes, kMaxWeightBytes},
    {"experts", &Weights::experts, kMaxWidth},
    {"experts_per_token", &Weights::experts_per_token, kMaxWidth},
    {"active_parameters", &Weights::active_parameters, kMaxWeightBytes},
    {"activation_bits", &Weights::activation_bits, 32},
});

// Overwrites the members that `fields` gives, and refuses keys that are not `keys` or `others`.
template <typename Struct, std::size_t kCount>
void ReadInts(const Fields& fields, const std::array<IntKey<Struct>, kCount>& keys,
              std::vector<std::string> others, Struct& into) {
  for (const auto& key : keys) others.emplace_back(key.name);
  RefuseOtherKeys(fields, others);
  for (const auto& key : keys)
    into.*key.member = fields.IntOr(key.name, into.*key.member, key.most);
}

template <typename Struct, std::size_t kCount>
void WriteInts(const Struct& from, const std::array<IntKey<Struct>, kCount>& keys,
               const Struct& implied, Json& into) {
  for (const auto& key : keys) {
    if (from.*key.member != implied.*key.member) into[key.name] = from.*key.member;
  }
}

// The value of an enum whose names, in order, are `names`; the first if the key is absent.
template <typename Enum, std::size_t kCount>
Enum ReadName(const Fields& fields, const char* key, const std::array<const char*, kCount>& names) {
  if (!fields.Has(key)) return Enum{};
  const auto* found = std::ranges::find(names, fields.Text(key));
  if (found == names.end()) fields.Refuse(key, "must be one of " + absl::StrJoin(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

void ReadStateShape(const Fields& fields, LayerCache& cache) {
  cache.state = {.mixer = ReadName<Mixer>(fields, "mixer", kMixerNames),
                 .fused_kernel = fields.Flag("fused_kernel")};
  ReadInts(fields, kStateKeys, {"mixer", "fused_kernel"}, cache.state);
  cache.state_bytes = DefaultStateBytes(cache.state);
  if (cache.state_bytes < 1 || cache.state_bytes > kMaxStateBytes) {
    fields.Refuse("recurrent", "and the convolution must take from 1 byte to 64 GiB");
  }
}

LayerCache ReadCache(const Fields& entry, std::vector<std::string> other_keys) {
  LayerCache cache = {.retention = ReadRetention(entry),
                      .v_head_dim = entry.IntOr("head_dim", 0),
                      .ring = entry.Flag("ring")};
  const bool state = cache.retention == Retention::kState;
  other_keys.emplace_back(state ? "shape" : "ring");
  ReadInts(entry, kCacheKeys, other_keys, cache);
  if (const auto shape = entry.Child("shape")) {
    if (entry.Has("bytes")) entry.Refuse("bytes", "follows from shape: give one or the other");
    ReadStateShape(*shape, cache);
  }
  if (cache.ring && (cache.retention != Retention::kSliding || !cache.is_buffer())) {
    entry.Refuse("ring", "is for a sliding entry with buffer_bits");
  }
  if (cache.copied_dim > 0 && !cache.is_buffer()) {
    entry.Refuse("copied_dim", "is for an entry with buffer_bits");
  }
  const auto needed_if = [&](bool needed, const char* key) {
    if (needed) entry.Int(key, kMaxStateBytes);
    if (!needed && entry.IsSet(key))
      entry.Refuse(key, absl::StrFormat("is not for %s layers", RetentionName(cache.retention)));
  };
  if (!entry.Has("shape")) needed_if(state, "bytes");
  needed_if(!state, "kv_heads");
  const bool only_indexes = cache.retention == Retention::kFull && cache.is_latent() &&
                            HasIndex(cache) && entry.Has("head_dim");
  if (!only_indexes) needed_if(!state, "head_dim");
  if (cache.retention != Retention::kFull) needed_if(false, "output_window");
  needed_if(!state && cache.retention != Retention::kFull, "window");
  if (cache.tokens_per_row == 0) entry.Refuse("tokens_per_row", "must be at least 1");
  if (cache.tokens_per_index == 0) entry.Refuse("tokens_per_index", "must be at least 1");
  if (cache.rope_dim > 0 && (cache.rope_dim >= cache.head_dim || cache.v_head_dim > 0)) {
    entry.Refuse("rope_dim", "must be less than head_dim, in a layer whose v_head_dim is 0");
  }
  return cache;
}

Layer ReadLayer(const Fields& entry) {
  if (entry.Text("kind") == "none") {
    RefuseOtherKeys(entry, {"kind", "count", "draft"});
    return {};
  }
  Layer layer = {ReadCache(entry, {"kind", "count", "also", "draft"})};
  for (const Fields& other : entry.Children("also")) layer.push_back(ReadCache(other, {"kind"}));
  if (std::ssize(layer) > kMaxCachesInLayer) {
    entry.Refuse("also", absl::StrFormat("may give a layer %d caches at most", kMaxCachesInLayer));
  }
  return layer;
}

// The model's own layers, or those of its draft model.
std::vector<Layer> ReadLayers(const Fields& file, bool draft) {
  const std::int64_t repeat = file.Has("repeat") ? file.Int("repeat", kMaxLayers) : 1;
  std::vector<Layer> period;
  bool has_latent_rows = false;
  for (const Fields& entry : file.Children("cache_layers")) {
    if (entry.Flag("draft") != draft) continue;
    const Layer layer = ReadLayer(entry);
    for (const LayerCache& cache : layer) {
      if (!cache.is_latent()) continue;
      if (cache.head_dim == 0 && !has_latent_rows) {
        entry.Refuse("head_dim", "is 0, and no earlier layer has latent rows to index");
      }
      has_latent_rows = has_latent_rows || entry.IntOr("count", 1, kMaxLayers) > 0;
    }
    period.insert(period.end(), entry.IntOr("count", 1, kMaxLayers), layer);
    if (std::ssize(period) * repeat > kMaxLayers) {
      entry.Refuse("count", absl::StrFormat("takes the model past %d layers", kMaxLayers));
    }
  }
  if (period.empty() && !draft) file.Refuse("cache_layers", "lists no layers");
  std::vector<Layer> layers;
  for (std::int64_t i = 0; i < repeat; ++i)
    layers.insert(layers.end(), period.begin(), period.end());
  return layers;
}

Weights ReadWeights(const Fields& fields) {
  Weights weights = {.bytes = fields.Int("bytes", kMaxWeightBytes)};
  weights.active_parameters = weights.bytes / 2;
  weights.estimated = fields.Flag("estimated");
  ReadInts(fields, kWeightKeys, {"estimated"}, weights);
  if (weights.embedding_bytes + weights.head_bytes + weights.encoder_bytes + weights.expert_bytes >
      weights.bytes) {
    fields.Refuse("bytes", "must be at least the sum of its parts");
  }
  if (weights.expert_bytes > 0) fields.Int("experts_per_token", fields.Int("experts"));
  return weights;
}

Json TraitsToJson(const ServingTraits& traits) {
  Json json = Json::object();
  if (traits.kernels != Kernels::kStandard) {
    json["kernels"] = kKernelNames.at(static_cast<std::size_t>(traits.kernels));
  }
  if (!traits.attention_backend.empty()) json["attention_backend"] = traits.attention_backend;
  WriteInts(traits, kTraitKeys, {}, json);
  for (const auto& [key, flag] : kTraitFlags) {
    if (traits.*flag) json[key] = true;
  }
  return json;
}

Json CacheToJson(const LayerCache& cache, Json entry = Json::object()) {
  entry["kind"] = RetentionName(cache.retention);
  WriteInts(cache, kCacheKeys, {.v_head_dim = cache.head_dim}, entry);
  if (!IsState(cache)) entry["head_dim"] = cache.head_dim;
  if (cache.ring) entry["ring"] = true;
  if (cache.state != StateShape{}) {
    entry.erase("bytes");
    Json& shape = entry["shape"];
    shape["mixer"] = kMixerNames.at(static_cast<std::size_t>(cache.state.mixer));
    WriteInts(cache.state, kStateKeys, {}, shape);
    if (cache.state.fused_kernel) shape["fused_kernel"] = true;
  }
  return entry;
}

// Writes each run of equal layers as one entry.
Json LayersToJson(std::span<const Layer> layers) {
  Json entries = Json::array();
  for (auto run = layers.begin(); run != layers.end();) {
    const auto end = std::find_if(run, layers.end(), [&](const Layer& l) { return l != *run; });
    Json entry = {{"kind", "none"}, {"count", end - run}};
    if (!run->empty()) entry = CacheToJson(run->front(), entry);
    for (std::size_t i = 1; i < run->size(); ++i) entry["also"].push_back(CacheToJson((*run)[i]));
    entries.push_back(entry);
    run = end;
  }
  return entries;
}

std::size_t ShortestPeriod(const std::vector<Layer>& layers) {
  for (std::int64_t period = 2; period < std::ssize(layers); ++period) {
    if (std::ssize(layers) % period == 0 && layers[0] != layers[period - 1] &&
        std::equal(layers.begin() + period, layers.end(), layers.begin())) {
      return period;
    }
  }
  return layers.size();
}

}  // namespace

std::string RetentionName(Retention retention) {
  return kRetentionNames.at(static_cast<std::size_t>(retention));
}

void internal::RefuseOtherKeys(const Fields& fields, const std::vector<std::string>& known) {
  for (const auto& item : fields.object().items()) {
    if (std::ranges::find(known, item.key()) != known.end()) continue;
    fields.Refuse(item.key(), "is not a key of a layout; here are " + absl::StrJoin(known, ", "));
  }
}

Retention internal::ReadRetention(const Fields& entry) {
  const auto* kind = std::ranges::find(kRetentionNames, entry.Text("kind"));
  if (kind == kRetentionNames.end()) {
    entry.Refuse("kind", "must be full, sliding, chunked, state or none");
  }
  return static_cast<Retention>(kind - kRetentionNames.begin());
}

ServingTraits internal::ReadTraits(const Fields& fields) {
  ServingTraits traits = {.kernels = ReadName<Kernels>(fields, "kernels", kKernelNames),
                          .attention_backend = fields.Text("attention_backend")};
  std::vector<std::string> others = {"kernels", "attention_backend"};
  for (const auto& [key, flag] : kTraitFlags) {
    traits.*flag = fields.Flag(key);
    others.emplace_back(key);
  }
  ReadInts(fields, kTraitKeys, others, traits);
  return traits;
}

Layout internal::ReadLayoutFile(const Fields& file) {
  if (file.IntOr("version", kLayoutVersion) > kLayoutVersion) {
    file.Refuse("version", "is that of a later kvsim: upgrade to read this layout");
  }
  RefuseOtherKeys(
      file, {"version", "name", "repeat", "cache_layers", "max_model_len", "kv_cache_dtype",
             "hidden_size", "attention_heads", "vocab_size", "weights", "notes", "traits", "plan"});
  Layout layout = {.name = file.Text("name"),
                   .layers = ReadLayers(file, /*draft=*/false),
                   .kv_cache_dtype = file.Text("kv_cache_dtype"),
                   .hidden_size = file.IntOr("hidden_size", 0),
                   .attention_heads = file.IntOr("attention_heads", 0),
                   .vocab_size = file.IntOr("vocab_size", 0, kMaxVocabulary),
                   .notes = file.Texts("notes"),
                   .draft_layers = ReadLayers(file, /*draft=*/true)};
  const std::vector<std::string> dtypes = CacheDtypeNames();
  if (file.Has("kv_cache_dtype") && std::ranges::count(dtypes, layout.kv_cache_dtype) == 0) {
    file.Refuse("kv_cache_dtype", "must be one of " + absl::StrJoin(dtypes, ", "));
  }
  if (file.Has("max_model_len")) layout.max_model_len = file.Int("max_model_len", kMaxTokens);
  if (const auto weights = file.Child("weights")) layout.weights = ReadWeights(*weights);
  if (const auto traits = file.Child("traits")) layout.traits = ReadTraits(*traits);
  if (const auto plan = file.Child("plan")) layout.plan = ReadRecordedPlan(*plan);
  return layout;
}

Json LayoutToJson(const Layout& layout) {
  Json file = {{"version", kLayoutVersion}, {"name", layout.name}};
  if (layout.max_model_len) file["max_model_len"] = *layout.max_model_len;
  if (!layout.kv_cache_dtype.empty()) file["kv_cache_dtype"] = layout.kv_cache_dtype;
  if (layout.hidden_size > 0) file["hidden_size"] = layout.hidden_size;
  if (layout.attention_heads > 0) file["attention_heads"] = layout.attention_heads;
  if (layout.vocab_size > 0) file["vocab_size"] = layout.vocab_size;
  if (layout.weights) {
    file["weights"]["estimated"] = layout.weights->estimated;
    WriteInts(*layout.weights, kWeightKeys, {.active_parameters = layout.weights->bytes / 2},
              file["weights"]);
  }
  if (layout.traits != ServingTraits{}) file["traits"] = TraitsToJson(layout.traits);
  if (!layout.notes.empty()) file["notes"] = layout.notes;
  const std::size_t period =
      layout.draft_layers.empty() ? ShortestPeriod(layout.layers) : layout.layers.size();
  file["repeat"] = layout.layers.size() / period;
  file["cache_layers"] = LayersToJson(std::span(layout.layers).first(period));
  for (Json& entry : LayersToJson(layout.draft_layers)) {
    entry["draft"] = true;
    file["cache_layers"].push_back(entry);
  }
  if (layout.plan) file["plan"] = RecordedPlanToJson(*layout.plan);
  return file;
}

}  // namespace kvsim
