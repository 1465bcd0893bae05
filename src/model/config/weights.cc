// Counts a model's matrices from its dimensions. Norms and biases are too small to matter.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "kvsim/error.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

struct Parameters {
  double attention = 0;
  double mlp = 0;  // with shared experts and routers
  double experts = 0;
};

// Of all layers.
struct LayerTotals {
  double other_bytes = 0;
  double expert_bytes = 0;
  // The parameters that a token would meet with every expert, once for each pass.
  double others_passed = 0;
  double experts_passed = 0;
};

// The first of `keys`, which may also be a list with an entry for each layer.
double SizeAt(const Fields& text, Fields::Spellings keys, std::size_t layer, double otherwise = 0) {
  const std::string_view key = text.Spelling(keys);
  if (!text.Has(key)) return otherwise;
  if (!text.Find(key)->is_array()) return text.RealOr(key, otherwise);
  const std::vector<std::int64_t> list = text.Ints(key);
  return layer < list.size() ? static_cast<double>(list[layer]) : otherwise;
}

double RoutedExperts(const Fields& text) {
  return SizeAt(text, {"n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"},
                0);
}

// Experts that are counted under a name that kvsim does not know would be missed altogether.
void RequireExpertsKnown(const Fields& text) {
  if (RoutedExperts(text) > 0) return;
  for (const auto& item : text.object().items()) {
    const bool counts =
        item.key().ends_with("experts") && item.value().is_number() && item.value() > 1;
    if (counts || (item.key().starts_with("moe") && item.value().is_object())) {
      text.Refuse(item.key(), "is not known");
    }
  }
}

double AttentionParameters(const Fields& text, const LayerCache& cache) {
  const auto size = [&](const char* key) { return text.RealOr(key, 0); };
  const auto width = static_cast<double>(ModelWidth(text));
  const auto heads = static_cast<double>(QueryHeads(text));
  const auto k = static_cast<double>(cache.head_dim);
  const auto v = static_cast<double>(cache.v_head_dim);
  const double q_rank = size("q_lora_rank");
  const auto query = [&](double head) {
    return q_rank > 0 ? q_rank * (width + heads * head) : width * heads * head;
  };
  if (v > 0) {
    const double gate =
        text.IsSet("attn_output_gate") || text.Has("linear_num_value_heads") ? heads * v : 0;
    return query(k) + width * (static_cast<double>(cache.kv_heads) * (k + v) + heads * v + gate);
  }
  if (text.Has("o_lora_rank")) {
    return query(k) + width * k + size("o_lora_rank") * (heads * k + size("o_groups") * width);
  }
  const double plain = size("qk_nope_head_dim");
  return query(plain + size("qk_rope_head_dim")) + width * (k + heads * size("v_head_dim")) +
         size("kv_lora_rank") * heads * (plain + size("v_head_dim"));
}

bool IsMoeLayer(const Fields& text, std::size_t layer) {
  if (RoutedExperts(text) < 2) return false;
  if (const auto kinds = text.Texts("mlp_layer_types"); layer < kinds.size())
    return kinds[layer] != "dense";
  if (const Json* listed = text.Find("moe_layers_enum"); listed != nullptr && listed->is_string()) {
    return Contains("," + listed->get<std::string>() + ",", absl::StrCat(",", layer, ","));
  }
  const auto i = static_cast<std::int64_t>(layer);
  const std::int64_t period = std::max<std::int64_t>(
      text.IntOr({"decoder_sparse_step", "interleave_moe_layer_step", "expert_layer_period"}, 1),
      1);
  return i >= text.IntOr({"first_k_dense_replace", "num_dense_layers", "dense_mlp_idx",
                          "moe_layer_start_index", "num_dense_blocks"},
                         0) &&
         i % period == text.IntOr("expert_layer_offset", period - 1) &&
         SizeAt(text, {"moe_layer_freq"}, layer, 1) > 0 &&
         std::ranges::count(text.Ints("mlp_only_layers"), i) == 0;
}

double DenseWidth(const Fields& text, std::size_t layer) {
  const auto width = static_cast<double>(ModelWidth(text));
  if (const auto blocks = text.Children("block_configs"); !blocks.empty()) {
    const Fields ffn = blocks[layer].Child("ffn").value_or(text);
    return ffn.Flag("no_op") ? 0 : ffn.RealOr("ffn_mult", 0) * width * 2 / 3;
  }
  const bool gated = !text.Has("kvsim_mlp_matrices");
  const Fields::Spellings keys = {"dense_intermediate_size",
                                  "first_dense_intermediate_size",
                                  "intermediate_size_mlp",
                                  "intermediate_size",
                                  "ffn_hidden_size",
                                  "n_inner",
                                  "ffn_dim",
                                  "block_ff_dim"};
  if (gated && !text.Has(text.Spelling(keys))) text.Refuse("intermediate_size", "is missing");
  const double stated = SizeAt(text, keys, layer, 4 * width);
  // These two state the width that an MLP with no gate, or with both halves together, would have.
  if (text.IsSet("block_auto_adjust_ff_dim")) return stated * 2 / 3;
  return text.Text("model_type") == "qwen" ? stated / 2 : stated;
}

void AddMlp(const Fields& text, std::size_t layer, bool moe, Parameters& total) {
  const auto width = static_cast<double>(ModelWidth(text));
  const double matrices = text.RealOr("kvsim_mlp_matrices", 3);
  const double passes = text.RealOr("kvsim_attentions_per_layer", 1);
  const bool dense_too = text.IsSet("enable_moe_block") || passes > 1;
  if (!moe || dense_too) total.mlp += passes * matrices * width * DenseWidth(text, layer);
  if (!moe) return;
  const double inner =
      SizeAt(text, {"moe_intermediate_size", "expert_ffn_hidden_size", "intermediate_size"}, layer);
  const double shared_count = SizeAt(
      text,
      {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts", "num_shared_expert"},
      layer, text.Has("intermediate_size_mlp") ? 1 : 0);
  const double shared =
      SizeAt(text,
             {"shared_expert_intermediate_size", "moe_shared_expert_intermediate_size",
              "shared_intermediate_size", "share_expert_dim"},
             layer, shared_count * inner);
  total.mlp += width * (matrices * shared + RoutedExperts(text));
  total.experts += RoutedExperts(text) * matrices * inner *
                   SizeAt(text, {"routed_expert_hidden_size", "moe_latent_size"}, layer, width);
}

LayerTotals CountLayerWeights(const Fields& text, const std::vector<LayerType>& types,
                              const Layout& layout, const Quantization& formats) {
  // In these models a layer is a mixer or an MLP, never both.
  const bool unpaired =
      text.Text("kvsim_state").starts_with("mamba") || text.Has("kvsim_moe_beside") ||
      std::ranges::any_of(types, [](LayerType type) { return type >= LayerType::kMlp; });
  const std::vector<std::string> names = text.Texts("layer_types");
  const std::vector<std::string> with_moe = text.Texts("kvsim_moe_beside");
  LayerTotals totals;
  const LayerCache* heads = nullptr;  // the last seen, which layers that own no cache are like
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Layer& layer = layout.layers[i];
    Parameters count;
    const bool mixer = types[i] < LayerType::kMlp;
    if (!layer.empty() && layer[0].head_dim > 0) heads = layer.data();
    const bool skipped = layer.empty() && text.Has("block_configs");
    if (mixer && types[i] != LayerType::kState && heads != nullptr && !skipped) {
      count.attention +=
          text.RealOr("kvsim_attentions_per_layer", 1) * AttentionParameters(text, *heads);
    }
    if (types[i] == LayerType::kState || text.Has("kvsim_state_in_every_layer")) {
      count.attention += StateParameters(text);
    }
    if (i < names.size() && std::ranges::count(with_moe, names[i]) > 0) {
      AddMlp(text, i, /*moe=*/true, count);
    } else if (!unpaired || !mixer) {
      AddMlp(text, i, unpaired ? types[i] == LayerType::kMoe : IsMoeLayer(text, i), count);
    }
    const LayerFormats& bytes = formats.layers[i];
    const auto passes =
        static_cast<double>(PassesThrough(text, static_cast<std::int64_t>(i), std::ssize(types)));
    totals.other_bytes += count.attention * bytes.attention + count.mlp * bytes.mlp;
    totals.expert_bytes += count.experts * bytes.experts;
    totals.others_passed += passes * (count.attention + count.mlp);
    totals.experts_passed += passes * count.experts;
  }
  return totals;
}

// Each is taken for a plain transformer encoder.
double TowerParameters(const Fields& root) {
  double total = 0;
  for (const char* key : {"vision_config", "audio_config"}) {
    const auto tower = root.Child(key);
    if (!tower) continue;
    const double width =
        SizeAt(*tower, {"embed_dim", "hidden_size", "vt_hidden_size", "width", "d_model"}, 0);
    const double inner =
        SizeAt(*tower, {"intermediate_size", "vt_intermediate_size"}, 0, 4 * width);
    total += SizeAt(*tower, {"num_hidden_layers", "depth", "vt_num_hidden_layers", "layers"}, 0) *
             width * (4 * width + 2 * inner);
  }
  return total;
}

// Gemma's per-layer embeddings, and the n-gram tables of others. A token reads a few rows of each.
double LookUpTables(const Fields& text, double layers, double table) {
  const auto size = [&](const char* key) { return SizeAt(text, {key}, 0); };
  double total = layers * size("hidden_size_per_layer_input") * size("vocab_size_per_layer_input") +
                 size("ngram_vocab_size_ratio") * table;
  const auto rows = [](const Json& count) { return count.is_number() ? count.get<double>() : 0; };
  for (const Json& count : text.object().value("engram_num_embeddings", Json::array())) {
    total += rows(count) * size("engram_head_dim");
  }
  return total + rows(text.object().value("ngram_vocab_size_base", Json())) *
                     size("ple_embed_dim") * static_cast<double>(text.Ints("ple_layer_ids").size());
}

bool TiesEmbeddings(const Fields& root, const Fields& text) {
  const std::string_view key = text.Spelling({"tie_word_embeddings", "tie_embedding"});
  return text.object().contains(key) || !root.Has(key) ? text.Flag(key) : root.Flag(key);
}

std::optional<Weights> CountWeights(const Fields& root, const Fields& text,
                                    const std::optional<Fields>& scheme,
                                    const std::vector<LayerType>& types, const Layout& layout) {
  RequireExpertsKnown(text);
  const Quantization formats = scheme ? ReadQuantization(*scheme, text, std::ssize(types))
                                      : Quantization{std::vector<LayerFormats>(types.size())};
  const LayerTotals count = CountLayerWeights(text, types, layout, formats);
  const auto table = static_cast<double>(layout.vocab_size * ModelWidth(text));
  const double embedding = 2 * (LookUpTables(text, static_cast<double>(types.size()), table) +
                                (TiesEmbeddings(root, text) ? 0 : table));
  const double towers = 2 * TowerParameters(root);
  const double head = formats.head * table;
  const double total = embedding + head + towers + count.expert_bytes + count.other_bytes;
  const double routed = count.expert_bytes > 0 ? RoutedExperts(text) : 0;
  const double chosen = std::min(routed, SizeAt(text,
                                                {"num_experts_per_tok", "num_experts_per_token",
                                                 "top_k_experts", "moe_topk", "moe_top_k", "moe_k"},
                                                0));
  const double active =
      count.others_passed + (routed > 0 ? count.experts_passed * chosen / routed : 0);
  const bool plausible = table > 0 && embedding >= 0 &&
                         std::max(total, active) <= kMaxWeightBytes && routed <= kMaxWidth &&
                         (routed == 0 || chosen >= 1);
  if (!plausible) return std::nullopt;
  const auto whole = [](double number) { return static_cast<std::int64_t>(number); };
  return Weights{.bytes = whole(total),
                 .embedding_bytes = whole(embedding),
                 .head_bytes = whole(head),
                 .encoder_bytes = whole(towers),
                 .expert_bytes = whole(count.expert_bytes),
                 .experts = whole(routed),
                 .experts_per_token = whole(chosen),
                 .active_parameters = whole(active),
                 .activation_bits = formats.activation_bits,
                 .estimated = true};
}

}  // namespace

std::optional<Weights> EstimateWeights(const Fields& root, const Fields& text,
                                       const std::optional<Fields>& scheme,
                                       const std::vector<LayerType>& types, const Layout& layout) {
  try {
    return CountWeights(root, text, scheme, types, layout);
  } catch (const Error&) {
    // The cache is still known, and whatever needs the weights will ask for --weights.
    return std::nullopt;
  }
}

}  // namespace kvsim::internal
