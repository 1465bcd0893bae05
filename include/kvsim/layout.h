// What a model keeps in its cache, layer by layer, and what else sizing and the clock need of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/engine_rules.h"
#include "kvsim/json.h"
#include "kvsim/paging.h"
#include "kvsim/units.h"

namespace kvsim {

// One thing that a layer stores. Widths count numbers, not bytes, and are of the whole model.
struct LayerCache {
  Retention retention = Retention::kFull;
  Tokens window = 0;  // of sliding and chunked caches

  // A row holds kv_heads x (head_dim + v_head_dim) numbers. A latent row, which serves as both K
  // and V, is one head with no V.
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;
  std::int64_t v_head_dim = 0;
  std::int64_t rope_dim = 0;  // the part of a sparse latent row that an 8-bit cache keeps at 16
  Tokens tokens_per_row = 1;  // above 1 in compressed layers

  std::int64_t index_dim = 0;  // of a sparse indexer's key, which every GPU holds whole
  Tokens tokens_per_index = 1;

  Bytes state_bytes = 0;            // per sequence
  Tokens checkpoint_alignment = 0;  // of a state, as in GroupKind

  bool operator==(const LayerCache&) const = default;
};

// Empty if the layer has no attention, or reads another layer's cache.
using Layer = std::vector<LayerCache>;

// The weights of the whole model. The parts are all within `bytes`.
struct Weights {
  Bytes bytes = 0;
  Bytes embedding_bytes = 0;  // the input table; 0 if it is also the output head
  Bytes head_bytes = 0;
  Bytes encoder_bytes = 0;  // vision and audio towers
  Bytes expert_bytes = 0;   // routed experts
  std::int64_t experts = 0;
  std::int64_t experts_per_token = 0;
  std::int64_t active_parameters = 0;  // that each token is multiplied with, the head left out
  std::int64_t activation_bits = 16;
  bool estimated = false;  // from a config's dimensions

  bool operator==(const Weights&) const = default;
};

struct Layout {
  std::string name;
  std::vector<Layer> layers;
  std::optional<Tokens> max_model_len;
  std::string kv_cache_dtype;  // what `auto` means for this checkpoint; empty is 16 bits

  // These are 0, or absent, when unknown.
  std::int64_t hidden_size = 0;
  std::int64_t attention_heads = 0;
  std::int64_t vocab_size = 0;
  std::optional<Weights> weights;

  std::vector<std::string> notes;  // what the layers above leave out or approximate

  std::vector<Layer> draft_layers;  // that a draft model adds, when there is one

  bool operator==(const Layout&) const = default;
};

inline constexpr std::int64_t kMaxLayers = 4096;
inline constexpr std::int64_t kMaxWidth = 1 << 20;  // of any count of heads or numbers
inline constexpr std::int64_t kMaxVocabulary = 1 << 24;
inline constexpr Bytes kMaxStateBytes = Bytes{1} << 36;
inline constexpr Bytes kMaxWeightBytes = Bytes{1} << 50;

// Attention layers that are all alike.
Layout UniformLayout(std::int64_t layers, std::int64_t kv_heads, std::int64_t head_dim,
                     std::optional<Tokens> sliding_window = std::nullopt);

// Finds and reads what --model names. Throws Error.
Layout LoadLayout(const std::string& model);

std::vector<std::string> BuiltInModels();

// "full", "sliding", "chunked" or "state", as in a layout file.
std::string RetentionName(Retention retention);

// The contents of a layout file that LoadLayout reads back as `layout`.
Json LayoutToJson(const Layout& layout);

// How a deployment stores and pages a layout.
struct PagingOptions {
  Tokens block_size = 16;
  std::string kv_cache_dtype = "auto";
  int tensor_parallel_size = 1;
  int pipeline_parallel_size = 1;
  bool hybrid_manager = true;
  // The block size of state layers with prefix caching off, which is --max-model-len.
  std::optional<Tokens> state_block_size;
  std::int64_t speculative_tokens = 0;
  bool draft_model = false;  // the layout's draft layers are built
  EngineRules rules;
};

// One GPU's paging for each pipeline stage. They differ only in bytes. Throws Error where vLLM
// would not start.
std::vector<Paging> PageStages(const Layout& layout, const PagingOptions& options);

// The stage with the largest blocks.
Paging PageLayout(const Layout& layout, const PagingOptions& options = {});

}  // namespace kvsim
