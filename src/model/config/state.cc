// What recurrent and convolution layers keep for each sequence, in the shapes that vLLM gives them.
#include <algorithm>

#include "model/config/config.h"

namespace kvsim::internal {
namespace {

// Counts are doubles, which are exact for any state within the limit and cannot overflow past it.
struct Mixer {
  double channels = 0;  // of the convolution, which keeps all but one column of its kernel
  double kernel = 1;
  double recurrent = 0;
  double projected = 0;  // the width of all its projections, in and out
  bool always_fp32 = false;
};

double Size(const Fields& fields, Fields::Spellings keys) {
  return static_cast<double>(fields.Int(keys));
}

Mixer GatedDeltaNet(const Fields& text) {
  const double key_width = Size(text, {"linear_key_head_dim"});
  const double keys = Size(text, {"linear_num_key_heads"}) * key_width;
  const double values =
      Size(text, {"linear_num_value_heads"}) * Size(text, {"linear_value_head_dim"});
  return {2 * keys + values, Size(text, {"linear_conv_kernel_dim"}), values * key_width,
          2 * keys + 3 * values};
}

Mixer KimiDelta(const Fields& text) {
  const Fields sizes = text.Child("linear_attn_config").value_or(text);
  sizes.Dismiss({"full_attn_layers", "kda_layers"});
  const double width = Size(sizes, {"linear_head_dim", "head_dim"});
  const double inner = Size(sizes, {"linear_num_heads", "num_heads"}) * width;
  return {3 * inner, Size(sizes, {"linear_conv_kernel_dim", "short_conv_kernel_size"}),
          inner * width, 4 * inner, /*always_fp32=*/true};
}

Mixer Lightning(const Fields& text) {
  text.Dismiss({"block_size"});
  const double width = Size(text, {"head_dim"});
  const double inner = static_cast<double>(QueryHeads(text)) * width;
  return {.recurrent = inner * width, .projected = 5 * inner};
}

double MambaInnerWidth(const Fields& text) {
  text.Dismiss({"mamba_expand", "mamba_n_heads", "mamba_d_head", "num_heads", "head_dim"});
  if (text.Has("mamba_d_ssm")) return Size(text, {"mamba_d_ssm"});
  if (text.Has("mamba_num_heads"))
    return Size(text, {"mamba_num_heads"}) * Size(text, {"mamba_head_dim"});
  // With no MLP in the model, this is the mixer's width, and `expand` may be stale.
  if (text.Text("kvsim_state") == "mamba" && text.Has("intermediate_size")) {
    return Size(text, {"intermediate_size"});
  }
  return Size(text, {"mamba_expand", "expand"}) * static_cast<double>(ModelWidth(text));
}

// Mamba-2 also passes B and C, one of each to a group, through the convolution.
Mixer Mamba(const Fields& text) {
  const double inner = MambaInnerWidth(text);
  const double state = Size(text, {"mamba_d_state", "ssm_state_size", "state_size"});
  const bool second = text.Has(text.Spelling({"mamba_num_heads", "mamba_n_heads"})) ||
                      text.Text("kvsim_state") == "mamba2";
  const double channels =
      inner + (second ? 2 * Size(text, {"mamba_n_groups", "n_groups"}) * state : 0);
  return {channels, Size(text, {"mamba_d_conv", "conv_kernel"}), inner * state,
          channels + 2 * inner};
}

Mixer ShortConvolution(const Fields& text) {
  const double width = Size(text, {"conv_dim", "hidden_size"});
  return {.channels = width, .kernel = Size(text, {"conv_L_cache"}), .projected = 4 * width};
}

Mixer ReadMixer(const Fields& text) {
  if (text.Text("kvsim_state") == "lightning") return Lightning(text);
  if (text.Has("linear_num_value_heads")) return GatedDeltaNet(text);
  if (text.Has("linear_attn_config") || text.Has("linear_num_heads")) return KimiDelta(text);
  if (text.Has("conv_L_cache")) return ShortConvolution(text);
  if (text.Has(text.Spelling({"mamba_d_state", "ssm_state_size", "state_size"})))
    return Mamba(text);
  const std::string_view key = text.Spelling({"layer_types", "layers_block_type", "attn_type_list",
                                              "full_attention_interval", "attn_layer_period"});
  RefuseConfig(text, key, "has state layers, but no key that kvsim knows gives their shape");
}

bool RecurrentIsFp32(const Fields& text) {
  const std::string_view key = text.Spelling({"mamba_ssm_cache_dtype", "mamba_ssm_dtype"});
  const std::string dtype = text.Text(key);
  if (!dtype.empty() && dtype != "float32" && dtype != "float16" && dtype != "bfloat16" &&
      dtype != "auto") {
    RefuseConfig(text, key, "has the unknown value \"" + dtype + "\"");
  }
  return dtype == "float32";
}

LayerCache StateOf(const Fields& text, const Mixer& mixer) {
  const double recurrent_bytes = RecurrentIsFp32(text) || mixer.always_fp32 ? 4 : 2;
  const double bytes = 2 * mixer.channels * (mixer.kernel - 1) + recurrent_bytes * mixer.recurrent;
  if (bytes < 1 || bytes > kMaxStateBytes) {
    text.Refuse("state", "of one layer must take from 1 byte to 64 GiB: check its dimensions");
  }
  return {.retention = Retention::kState, .state_bytes = static_cast<Bytes>(bytes)};
}

// Inkling convolves K, V and the outputs of attention and of the MLP.
void AddAttentionConvolutions(const Fields& text, std::vector<Layer>& layers) {
  if (!text.Flag("use_sconv")) return;
  for (Layer& layer : layers) {
    if (layer.empty()) continue;
    const LayerCache& heads = layer.front();
    const std::int64_t channels =
        heads.kv_heads * (heads.head_dim + heads.v_head_dim) + 2 * ModelWidth(text);
    layer.push_back(
        StateOf(text, {static_cast<double>(channels), Size(text, {"sconv_kernel_size"})}));
  }
}

// Qwen's per-layer embeddings pass through a convolution that is dilated by the n-gram size.
void AddEmbeddingConvolutions(const Fields& text, std::vector<Layer>& layers) {
  const std::vector<std::int64_t> ids = text.Ints("ple_layer_ids");
  text.Dismiss({"ple_conv_kernel_size", "number_of_conv_states"});
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (std::ranges::count(ids, i + 1) == 0) continue;
    const double columns = (Size(text, {"ple_conv_kernel_size"}) - 1) * Size(text, {"ngram_size"});
    layers[i].push_back(
        StateOf(text, {Size(text, {"hc_count"}) * Size(text, {"hidden_size"}), columns + 1}));
  }
}

}  // namespace

void AddStates(const Fields& text, const std::vector<LayerType>& types,
               std::vector<Layer>& layers) {
  AddAttentionConvolutions(text, layers);
  std::optional<LayerCache> state;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (types[i] != LayerType::kState && !text.Has("kvsim_state_in_every_layer")) continue;
    if (!state) state = StateOf(text, ReadMixer(text));
    layers[i].push_back(*state);
  }
  AddEmbeddingConvolutions(text, layers);
}

double StateParameters(const Fields& text) {
  return ReadMixer(text).projected * static_cast<double>(ModelWidth(text));
}

}  // namespace kvsim::internal
