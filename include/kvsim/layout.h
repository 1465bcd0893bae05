// What a model keeps in its cache, layer by layer, and what else sizing and the clock need of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/engine_rules.h"
#include "kvsim/json.h"
#include "kvsim/paging.h"
#include "kvsim/units.h"

namespace kvsim {

// The kind of a state layer, which decides its number formats and its kernels.
enum class Mixer : std::uint8_t {
  kOther,
  kMamba,
  kMamba2,
  kGatedDelta,
  kKimiDelta,
  kLightning,
  kConvolution,
  kEmbeddingConvolution,  // which every GPU holds whole
  kGatedProduct,
};

// The parts of a state, in numbers. Without them, no flag changes a state's bytes.
struct StateShape {
  Mixer mixer = Mixer::kOther;
  std::int64_t conv_channels = 0;
  std::int64_t conv_columns = 0;  // speculation adds one for each draft
  // More channels, in groups that GPUs cannot split: Mamba-2's B and C.
  std::int64_t groups = 0;
  std::int64_t group_channels = 0;
  std::int64_t recurrent = 0;
  std::int64_t recurrent_bits = 0;  // that the checkpoint asks for; 0 leaves it to the engine
  bool fused_kernel = false;        // it suits the prefill kernels of Hopper and later

  bool operator==(const StateShape&) const = default;
};

// One thing that a layer stores. Widths count numbers, not bytes, and are of the whole model.
struct LayerCache {
  Retention retention = Retention::kFull;
  Tokens window = 0;  // of sliding and chunked caches

  // A row holds kv_heads x (head_dim + v_head_dim) numbers. A latent row, which serves as both K
  // and V, is one head with no V. It has no width where a layer indexes an earlier layer's rows.
  std::int64_t kv_heads = 0;
  std::int64_t head_dim = 0;
  std::int64_t v_head_dim = 0;
  std::int64_t rope_dim = 0;  // the part of a sparse latent row that an 8-bit cache keeps at 16
  Tokens tokens_per_row = 1;  // above 1 in compressed layers

  std::int64_t index_dim = 0;  // of a sparse indexer's key, which every GPU holds whole
  Tokens tokens_per_index = 1;
  std::int64_t index_bits = 0;  // above 0 if no flag changes its format

  Bytes state_bytes = 0;            // per sequence
  Tokens checkpoint_alignment = 0;  // of a state, as in GroupKind

  StateShape state;

  Tokens block_size = 0;  // if its kernel has one of its own; of a ring, the least
  // Above 0 in a work buffer, which no attention reads and whose format no flag changes.
  std::int64_t buffer_bits = 0;
  bool ring = false;  // a buffer whose window is one block, used over and over
  // More numbers of a buffer's row, which every GPU holds whole and deals among its heads. Each
  // head is then widened to a power of two.
  std::int64_t copied_dim = 0;
  std::int64_t copied_heads = 0;  // more KV heads, which every GPU holds
  Tokens output_window = 0;       // above 0 in a full cache that reads its prompt and this window

  bool is_buffer() const { return buffer_bits > 0; }
  bool is_latent() const {
    return retention != Retention::kState && v_head_dim == 0 && !is_buffer();
  }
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

// Attention kernels that bring a cache format of their own.
enum class Kernels : std::uint8_t {
  kStandard,
  kDeepseekV4,
  kDeepseekV41,
  kKimiSparse,
  kHyV4Flash,
  kStep5,
  kDots3Note,
  kNemotronSparse
};

// What engines do differently for this model, beyond what its layers tell.
struct ServingTraits {
  Kernels kernels = Kernels::kStandard;
  Tokens block_multiple = 0;         // that its own kernels need
  Tokens default_model_len = 0;      // vLLM's default, where that is not the model's limit
  Tokens mtp_model_len = 0;          // its prediction modules' limit, where that is lower
  Tokens min_batched_tokens = 0;     // a step must hold a whole image or video
  bool two_way_images = false;       // the tokens of an image attend to one another
  bool fp8_on_blackwell = false;     // what an `auto` cache is there
  bool copies_caches = false;        // tensor parallelism gives every GPU all of them
  bool one_sglang_pool = false;      // SGLang keeps its windows in the pool of full layers
  std::int64_t plain_head_dim = 0;   // of K and V in a latent layer, when MLA is switched off
  bool whole_heads_in_vllm = false;  // which never uses MLA for this model
  bool needs_remote_code = false;    // without which vLLM builds layers of other sizes
  bool is_new_to_vllm = false;       // 0.33 lacks some of its caches, or does not know it
  bool is_pooling = false;           // it embeds or classifies, and generates nothing
  bool has_latent_sinks = false;     // which few of the sparse back ends can apply
  bool ignores_cache_dtype = false;  // vLLM keeps its cache at the width of the model
  bool whole_prompts = false;        // a prompt attends both ways, so vLLM never cuts it in chunks
  bool no_prefix_caching = false;    // vLLM turns it off
  bool skips_only_plain_layers = false;  // its own attention passes over the layers to skip
  std::string attention_backend;         // the only one with which vLLM starts, if there is one
  // How many times narrower the heads of its states are when vLLM lacks the remote code.
  std::int64_t local_head_divisor = 0;
  Tokens window_excess = 0;  // the tokens by which vLLM's windows are longer than the stated ones
  // Above 1 if the draft layers are so many prediction modules, each a token further ahead.
  std::int64_t prediction_modules = 0;
  bool module_for_each_draft = false;  // those past the last draft are not built
  // Of the vision tower, for which SGLang leaves room.
  std::int64_t vision_layers = 0;
  std::int64_t vision_width = 0;
  // SGLang's two ratios between its pools, where this family has its own.
  std::int64_t window_pool_percent = 0;
  std::int64_t state_pool_percent = 0;

  bool compresses_rows() const {
    return kernels == Kernels::kDeepseekV4 || kernels == Kernels::kDeepseekV41;
  }
  bool operator==(const ServingTraits&) const = default;
};

// The paging that a real engine chose. It replaces kvsim's own, and holds only for its settings.
struct RecordedPlan {
  std::map<std::string, std::string> settings;
  Paging paging;

  bool operator==(const RecordedPlan&) const = default;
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
  ServingTraits traits;
  std::optional<RecordedPlan> plan;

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

// Finds and reads what --model names. `overrides` is vLLM's --hf-overrides: a JSON object of
// keys that replace the config's. Throws Error.
Layout LoadLayout(const std::string& model, const std::string& overrides = "");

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

  int data_parallel_size = 1;
  int context_parallel_size = 1;
  int gpu_capability = 90;        // CUDA's, as major x 10 + minor; 0 for AMD
  std::string attention_backend;  // empty leaves the choice to the engine
  std::string gdn_prefill_backend = "auto";
  bool language_model_only = false;
  int model_bits = 16;
  // Of a state's two parts; 0 is `auto`.
  int conv_bits = 0;
  int recurrent_bits = 0;
  // The layers that keep the model's own format in a quantised cache.
  std::vector<std::int64_t> skipped_layers;
  bool skips_windows = false;
  std::string indexer_kv_dtype = "auto";
};

// One GPU's paging for each pipeline stage. They differ only in bytes. Throws Error where vLLM
// would not start.
std::vector<Paging> PageStages(const Layout& layout, const PagingOptions& options);

// The stage with the largest blocks.
Paging PageLayout(const Layout& layout, const PagingOptions& options = {});

}  // namespace kvsim
