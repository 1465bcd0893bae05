// What recurrent and convolution layers keep for each sequence, in the shapes that vLLM gives them.
#include <algorithm>
#include <bit>

#include "model/config/config.h"
#include "model/paging/states.h"

namespace kvsim::internal {
namespace {

// Counts are doubles, which are exact for any state within the limit and cannot overflow past it.
struct MixerSizes {
  Mixer mixer = Mixer::kOther;
  double channels = 0;  // of the convolution, which keeps all but one column of its kernel
  double kernel = 1;
  double recurrent = 0;
  double projected = 0;  // the width of all its projections, in and out
  bool fused_kernel = false;
  std::int64_t groups = 0;
  std::int64_t group_channels = 0;
};

constexpr double kFusedHeadWidth = 128;

double Size(const Fields& fields, Fields::Spellings keys) {
  return static_cast<double>(fields.Int(keys));
}

MixerSizes GatedDeltaNet(const Fields& text) {
  const double key_width = Size(text, {"linear_key_head_dim"});
  const double value_width = Size(text, {"linear_value_head_dim"});
  const double keys = Size(text, {"linear_num_key_heads"}) * key_width;
  const double values = Size(text, {"linear_num_value_heads"}) * value_width;
  return {.mixer = Mixer::kGatedDelta,
          .channels = 2 * keys + values,
          .kernel = Size(text, {"linear_conv_kernel_dim"}),
          .recurrent = values * key_width,
          .projected = 2 * keys + 3 * values,
          .fused_kernel = key_width == kFusedHeadWidth && value_width == kFusedHeadWidth};
}

// Each token brings several keys and values, and one query.
MixerSizes GatedDeltaProduct(const Fields& text) {
  const double steps = Size(text, {"gdp_num_householder"});
  const double key_width = Size(text, {"gdp_key_head_dim"});
  const double values = Size(text, {"gdp_num_heads"}) * Size(text, {"gdp_head_dim"});
  const double channels = Size(text, {"gdp_num_groups"}) * key_width * (steps + 1) + values * steps;
  return {.mixer = Mixer::kGatedProduct,
          .channels = channels,
          .kernel = Size(text, {"gdp_conv_kernel"}),
          .recurrent = values * key_width,
          .projected = channels + 2 * values};
}

MixerSizes KimiDelta(const Fields& text) {
  const Fields sizes = text.Child("linear_attn_config").value_or(text);
  sizes.Dismiss({"full_attn_layers", "kda_layers"});
  // A config may give the same sizes in both places.
  text.Dismiss({"linear_head_dim", "linear_num_heads", "linear_conv_kernel_dim"});
  const double width = Size(sizes, {"linear_head_dim", "linear_key_head_dim", "head_dim"});
  const double inner = Size(sizes, {"linear_num_heads", "linear_num_key_heads", "num_heads",
                                    "num_attention_heads"}) *
                       width;
  const bool is_bounded = sizes.Has("gate_lower_bound") || text.Has("linear_lower_bound");
  return {.mixer = Mixer::kKimiDelta,
          .channels = 3 * inner,
          .kernel = Size(sizes, {"linear_conv_kernel_dim", "short_conv_kernel_size"}),
          .recurrent = inner * width,
          .projected = 4 * inner,
          .fused_kernel = is_bounded && width == kFusedHeadWidth};
}

MixerSizes Lightning(const Fields& text) {
  text.Dismiss({"block_size"});
  const double width = Size(text, {"head_dim"});
  const double inner = static_cast<double>(QueryHeads(text)) * width;
  return {.mixer = Mixer::kLightning, .recurrent = inner * width, .projected = 5 * inner};
}

double MambaInnerWidth(const Fields& text) {
  text.Dismiss(
      {"mamba_expand", "mamba_n_heads", "mamba_d_head", "mamba_headdim", "num_heads", "head_dim"});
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
MixerSizes Mamba(const Fields& text) {
  const double inner = MambaInnerWidth(text);
  const std::int64_t state = text.Int({"mamba_d_state", "ssm_state_size", "state_size"});
  MixerSizes sizes = {.mixer = Mixer::kMamba,
                      .channels = inner,
                      .kernel = Size(text, {"mamba_d_conv", "conv_kernel"}),
                      .recurrent = inner * static_cast<double>(state),
                      .projected = 3 * inner};
  if (text.Has(text.Spelling({"mamba_num_heads", "mamba_n_heads", "n_mamba_heads"})) ||
      text.Text("kvsim_state") == "mamba2") {
    sizes.mixer = Mixer::kMamba2;
    sizes.groups = text.Int({"mamba_n_groups", "n_groups", "mamba_ngroups"});
    sizes.group_channels = std::min(2 * state, kMaxWidth);
    sizes.projected += static_cast<double>(sizes.groups * sizes.group_channels);
  }
  return sizes;
}

MixerSizes ShortConvolution(const Fields& text) {
  const double width = Size(text, {"conv_dim", "hidden_size"});
  return {.mixer = Mixer::kConvolution,
          .channels = width,
          .kernel = Size(text, {"conv_L_cache"}),
          .projected = 4 * width};
}

// Zaya keeps the last few inputs of Q and K, and half of the last V. One column of both grows with
// the drafts.
MixerSizes ConvolvedAttention(const Fields& text) {
  const double values = Size(text, {"num_key_value_heads"}) * Size(text, {"head_dim"});
  const double inputs = static_cast<double>(QueryHeads(text)) * Size(text, {"head_dim"}) + values;
  const double history = Size(text, {"cca_time0"}) + Size(text, {"cca_time1"}) - 2;
  return {.mixer = Mixer::kConvolution,
          .channels = inputs + values / 2,
          .kernel = 2,
          .recurrent = std::max(history - 1, 0.0) * inputs};
}

MixerSizes ReadMixer(const Fields& text) {
  if (text.Has("linear_attn_config") || text.Has("linear_num_heads") || text.Has("kda_safe_gate") ||
      text.Text("kvsim_state") == "kimi-delta") {
    return KimiDelta(text);
  }
  if (text.Text("kvsim_state") == "lightning") return Lightning(text);
  if (text.Has("linear_num_value_heads")) return GatedDeltaNet(text);
  if (text.Has("gdp_num_householder")) return GatedDeltaProduct(text);
  if (text.Has("conv_L_cache")) return ShortConvolution(text);
  if (text.Has("cca_time0")) return ConvolvedAttention(text);
  if (text.Has(text.Spelling({"mamba_d_state", "ssm_state_size", "state_size"})))
    return Mamba(text);
  const std::string_view key = text.Spelling({"layer_types", "layers_block_type", "attn_type_list",
                                              "full_attention_interval", "attn_layer_period"});
  RefuseConfig(text, key, "has state layers, but no key that kvsim knows gives their shape");
}

// 0 if the config leaves it to the engine.
std::int64_t RecurrentBitsIn(const Fields& text) {
  const std::string_view key = text.Spelling({"mamba_ssm_cache_dtype", "mamba_ssm_dtype"});
  const std::string dtype = text.Text(key);
  if (dtype.empty() || dtype == "auto") return 0;
  if (dtype != "float32" && dtype != "float16" && dtype != "bfloat16") {
    RefuseConfig(text, key, "has the unknown value \"" + dtype + "\"");
  }
  return dtype == "float32" ? 32 : 16;
}

LayerCache StateOf(const Fields& text, const MixerSizes& sizes) {
  const auto whole = [](double count) {
    return static_cast<std::int64_t>(std::min<double>(count, kMaxStateBytes));
  };
  const StateShape shape = {.mixer = sizes.mixer,
                            .conv_channels = whole(sizes.channels),
                            .conv_columns = whole(sizes.kernel - 1),
                            .groups = sizes.groups,
                            .group_channels = sizes.group_channels,
                            .recurrent = whole(sizes.recurrent),
                            .recurrent_bits = sizes.recurrent > 0 ? RecurrentBitsIn(text) : 0,
                            .fused_kernel = sizes.fused_kernel};
  const Bytes bytes = shape.conv_columns <= kMaxConvColumns ? DefaultStateBytes(shape) : 0;
  if (bytes < 1 || bytes > kMaxStateBytes) {
    text.Refuse("state", "of one layer must take from 1 byte to 64 GiB: check its dimensions");
  }
  return {.retention = Retention::kState, .state_bytes = bytes, .state = shape};
}

// Qwen's per-layer embeddings pass through a convolution that is dilated by the n-gram size.
void AddEmbeddingConvolutions(const Fields& text, std::vector<Layer>& layers) {
  const std::vector<std::int64_t> ids = text.Ints("ple_layer_ids");
  text.Dismiss({"ple_conv_kernel_size", "number_of_conv_states"});
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (std::ranges::count(ids, i + 1) == 0) continue;
    const double columns = (Size(text, {"ple_conv_kernel_size"}) - 1) * Size(text, {"ngram_size"});
    layers[i].push_back(
        StateOf(text, {Mixer::kEmbeddingConvolution,
                       Size(text, {"hc_count"}) * Size(text, {"hidden_size"}), columns + 1}));
  }
}

}  // namespace

// Inkling convolves K, V and the outputs of attention and of the MLP. vLLM keeps their inputs as a
// short window, with a row for each KV head whose width is rounded up to a power of two.
void AddAttentionConvolutions(const Fields& text, std::int64_t copies, Layer& layer) {
  if (!text.Flag("use_sconv")) return;
  const Tokens kernel = text.Int({"sconv_kernel_size", "conv_kernel_size"});
  const std::int64_t outputs = std::min(2 * ModelWidth(text), kMaxWidth);
  LayerCache inputs = {.retention = Retention::kSliding,
                       .window = kernel,
                       .kv_heads = layer.front().kv_heads,
                       .head_dim = std::min(2 * layer.front().head_dim, kMaxWidth),
                       .block_size = kernel,
                       .buffer_bits = 16};
  if (text.Has("kvsim_copies_conv_outputs")) {
    inputs.copied_dim = outputs;
  } else {
    const auto width = static_cast<std::uint64_t>(inputs.head_dim + outputs / inputs.kv_heads);
    inputs.head_dim = std::min(static_cast<std::int64_t>(std::bit_ceil(width)), kMaxWidth);
  }
  layer.insert(layer.end(), copies, inputs);
}

void AddStates(const Fields& text, const std::vector<LayerType>& types,
               std::vector<Layer>& layers) {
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
