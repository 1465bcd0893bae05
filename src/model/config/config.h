// Hugging Face's config.json. docs/models.md lists the keys that are read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

// Throws Error, naming the key, for a config that it cannot be sure of. `quant_config` is the
// hf_quant_config.json beside it, if there is one.
Layout ReadConfig(const Fields& root, const std::optional<Fields>& quant_config);

// The part of --hf-overrides that reaches the model, as keys of `root`. Adds a note on the rest.
Json OverridesThatApply(const Json& root, const Json& keys, std::vector<std::string>& notes);

bool IsMistralParams(const Json& root);
// The keys that, laid over such a file, make a config of it. Throws Error.
Json ConfigKeysOfParams(const Fields& params);
// Whether vLLM needs the params.json beside this config.
bool IsServedFromParams(const Fields& root);

// The limit that `text` gives, as vLLM derives it. `stated` stands in for keys that it lacks.
std::optional<Tokens> LengthLimit(const Fields& text, const std::string& model_type,
                                  std::optional<Tokens> stated = std::nullopt);

// The rest is what the files of this folder share. `text` is the text model's keys, over the
// defaults of its family.

enum class LayerType : std::uint8_t {
  kFull,
  kSliding,
  kChunked,
  kState,
  kCrossAttention,
  kMlp,
  kMoe
};

// Those of the type's config class, and over them every row of families.json that matches.
// `classes` are the model's and then its text model's, as far as the config names them. A wrapper
// may have defaults of its own for its usual type of text model.
Json FamilyDefaults(const std::string& model_type, const std::vector<std::string>& classes,
                    const std::string& wrapper_type = "");

std::vector<LayerType> ReadLayerTypes(const Fields& text, std::int64_t layers);
// What a name in the list `key` means.
LayerType LayerTypeNamed(const Fields& text, std::string_view key, const std::string& name);
// The windows that the family lists, repeated over its layers; 0 for a full one. Often empty.
std::vector<Tokens> ListedWindows(const Fields& text);
// How often a token goes through a layer of a looped model.
std::int64_t PassesThrough(const Fields& text, std::int64_t layer, std::int64_t layers);

// Adds to `layers` what attention stores, and then what states do.
void AddAttention(const Fields& text, const std::vector<LayerType>& types,
                  std::vector<Layer>& layers);
// DeepSeek-V4's layers, in place of AddAttention.
void AddCompressed(const Fields& text, Layout& layout);
void AddStates(const Fields& text, const std::vector<LayerType>& types, std::vector<Layer>& layers);
// These change or add to the layers of the few families that have such caches.
void AddOutputWindows(const Fields& root, const Fields& text, Layout& layout);
void AddCausalAudioEncoder(const Fields& root, const Fields& text, Layout& layout);

// What the attention of each layer stores, if it stores anything.
using Caches = std::vector<std::optional<LayerCache>>;

// Gives a full layer the sparse index that the config describes, if any.
void AddIndex(const Fields& text, LayerCache& cache);
// Takes it from the layers that attend densely, or reuse an earlier layer's choice.
void DropUnownedIndexes(const Fields& text, Caches& caches);
// Nemotron 4's index keys follow its weights. REQUIRES: `layout` has its draft layers.
void ReadIndexFormat(const Fields& text, const std::optional<Fields>& scheme, Layout& layout);
// The raw keys from which the next pooled index key is made. REQUIRES: its keys are pooled.
LayerCache IndexRing(const Fields& text, const LayerCache& cache);

// Adds a draft layer for each prediction module of the model's own, if kvsim knows them.
void AddDraftLayers(const Fields& root, const Fields& text, Layout& layout);
Layer DraftAttention(const Fields& text, LayerType type);
// Inkling's, beside the attention of `layer`.
void AddAttentionConvolutions(const Fields& text, std::int64_t copies, Layer& layer);

// The parameters of the mixer in a state layer.
double StateParameters(const Fields& text);

// Throws if a key that has not been looked up may bear on the cache. Those that only sound as if
// they might are named in a note.
void CheckUnreadKeys(const Fields& text, Layout& layout);
// Throws likewise for the object around the text model, most of whose keys describe other towers.
void RefuseUnknownWrapperKeys(const Fields& root);
[[noreturn]] void RefuseConfig(const Fields& fields, std::string_view key,
                               const std::string& cause);

// The bytes of one parameter, in each part of a layer.
struct LayerFormats {
  double attention = 2;
  double mlp = 2;
  double experts = 2;
};
struct Quantization {
  std::vector<LayerFormats> layers;
  double head = 2;
  std::int64_t activation_bits = 16;
};
std::optional<Fields> FindScheme(const Fields& root, const Fields& text,
                                 const std::optional<Fields>& quant_config);
// Throws Error if the formats are not clear.
Quantization ReadQuantization(const Fields& scheme, const Fields& text, std::int64_t layers);
// Whether it takes in the attention modules that have `name` in theirs.
bool QuantisesModule(const Fields& scheme, std::string_view name);
// Sets the cache dtype that the checkpoint asks for, if vLLM would obey. REQUIRES: it has its
// layers.
void ReadCacheScheme(const Fields& scheme, const Fields& root, const Fields& text, Layout& layout);

// Absent if the config does not give enough.
std::optional<Weights> EstimateWeights(const Fields& root, const Fields& text,
                                       const std::optional<Fields>& scheme,
                                       const std::vector<LayerType>& types, const Layout& layout);

// A list with an entry for each layer. Entries for draft layers may follow, and are dropped.
template <typename T>
std::vector<T> PerLayer(const Fields& text, std::string_view key, std::vector<T> list,
                        std::size_t layers) {
  const auto drafts = static_cast<std::size_t>(text.IntOr("num_nextn_predict_layers", 0));
  if (list.size() < layers || list.size() > layers + drafts) {
    text.Refuse(key, "has " + std::to_string(list.size()) + " entries for " +
                         std::to_string(layers) + " layers");
  }
  list.resize(layers);
  return list;
}

inline const Fields::Spellings kModelWidthKeys = {"hidden_size", "n_embd", "n_embed", "d_model",
                                                  "dim"};

inline const Fields::Spellings kWindowKeys = {"sliding_window", "sliding_window_size",
                                              "local_attention_window"};

inline std::int64_t ModelWidth(const Fields& text) { return text.Int(kModelWidthKeys); }
inline std::int64_t PlainHeadWidth(const Fields& text) {
  return std::min(text.IntOr("qk_nope_head_dim", 0) + text.IntOr("qk_rope_head_dim", 0), kMaxWidth);
}
inline std::int64_t QueryHeads(const Fields& text) {
  return text.Int({"num_attention_heads", "n_head", "n_heads", "num_heads"});
}

}  // namespace kvsim::internal
