#include "model/config/config.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "model/caches.h"
#include "model/layout_file.h"

namespace kvsim::internal {
namespace {

// Never a search, as the blocks of other towers and of draft layers use the same key names.
Fields FindTextModel(const Fields& root) {
  const Fields outer = root.Child("thinker_config").value_or(root);
  return outer.Child(outer.Spelling({"text_config", "language_config", "llm_config"}))
      .value_or(outer);
}

std::string ModelTypeOf(const Fields& root, const Fields& text) {
  for (const Fields* fields : {&text, &root}) {
    if (fields->IsSet("model_type")) return fields->Text("model_type");
  }
  // "LlamaForCausalLM" is a llama.
  const std::vector<std::string> classes = text.Texts("architectures");
  return classes.empty() ? "" : absl::AsciiStrToLower(classes[0].substr(0, classes[0].find("For")));
}

std::vector<std::string> ClassesOf(const Fields& root, const Fields& text) {
  std::vector<std::string> classes;
  for (const Fields* fields : {&root, &text}) {
    const std::vector<std::string> named = fields->Texts("architectures");
    if (!named.empty()) classes.push_back(named[0]);
  }
  return classes;
}

// A key at the top of a config can make vLLM choose another class than the one that it names.
Json DefaultsOf(const Fields& root, const Fields& text) {
  const std::string model_type = ModelTypeOf(root, text);
  std::vector<std::string> classes = ClassesOf(root, text);
  Json defaults = FamilyDefaults(model_type, classes, root.Text("model_type"));
  const Json choices = defaults.value("kvsim_class_by_key", Json::object());
  for (const auto& [key, name] : choices.items()) {
    if (root.object().value(key, Json()).is_null()) continue;
    classes[0] = name;
    defaults = FamilyDefaults(model_type, classes, root.Text("model_type"));
  }
  return defaults;
}

void RefuseOtherModels(const Fields& root, const Fields& text, const std::string& model_type) {
  if (text.Has("kvsim_refused")) {
    RefuseConfig(text, "model_type", model_type + " " + text.Text("kvsim_refused"));
  }
  if (text.Has("is_causal") && !text.Flag("is_causal")) {
    RefuseConfig(text, "is_causal", "is false, and such a model keeps no cache");
  }
  for (const std::string& spellings : text.Texts("kvsim_needs")) {
    const std::vector<std::string_view> keys = SplitAt(' ', spellings);
    if (std::ranges::none_of(keys, [&](std::string_view key) { return text.Has(key); })) {
      RefuseConfig(text, keys[0], "is missing, and kvsim does not know this family's default");
    }
  }
  // Remote code brings a config class of its own.
  if (text.Has("kvsim_needs_text_config") && &text.object() == &root.object() &&
      !root.object().contains("auto_map")) {
    RefuseConfig(root, "text_config", "is missing, and vLLM would not read the keys at the top");
  }
  for (const Fields* fields : {&root, &text}) {
    if (fields->Flag("is_encoder_decoder")) {
      RefuseConfig(*fields, "is_encoder_decoder",
                   "means a cross-attention cache, which is not modelled");
    }
  }
}

std::int64_t CountLayers(const Fields& text) {
  // Where layers come in pairs, num_layers counts the pairs.
  if (text.Has("kvsim_attentions_per_layer")) {
    text.Dismiss({"num_hidden_layers"});
    return text.Int("num_layers", kMaxLayers);
  }
  if (text.Has("H_cycles")) {
    return 2 *
           text.Int(text.Spelling({"num_layers_per_stack", "num_hidden_layers"}), kMaxLayers / 2);
  }
  const std::string_view key =
      text.Spelling({"num_hidden_layers", "n_layer", "num_layers", "n_layers"});
  if (text.Has(key)) return text.Int(key, kMaxLayers);
  const std::int64_t listed =
      std::ssize(text.Texts(text.Spelling({"layer_types", "layers_block_type"})));
  if (listed == 0 || listed > kMaxLayers) {
    RefuseConfig(text, key, "is missing, and so is a layout's cache_layers");
  }
  return listed;
}

// The settings of each kind of RoPE that the model has.
std::vector<Fields> RopesOf(const Fields& text) {
  const auto rope = text.Child(text.Spelling({"rope_scaling", "rope_parameters"}));
  if (!rope) return {};
  std::vector<Fields> ropes;
  for (const auto& item : rope->object().items()) {
    if (item.value().is_object()) ropes.push_back(rope->Child(item.key()).value_or(*rope));
  }
  return ropes.empty() ? std::vector{*rope} : ropes;
}

std::string RopeType(const Fields& rope) { return rope.Text(rope.Spelling({"rope_type", "type"})); }

// vLLM's default is the length before LongRoPE's extension, and 2,048 where there is no limit.
Tokens DefaultModelLen(const Fields& text, const Layout& layout) {
  if (!layout.max_model_len) return 2048;
  const bool is_long = std::ranges::any_of(RopesOf(text), [](const Fields& rope) {
    return RopeType(rope) == "longrope" || RopeType(rope) == "su";
  });
  return is_long ? text.IntOr("original_max_position_embeddings", 0, kMaxTokens) : 0;
}

// YaRN has its original length times its factor, whatever the stated limit. 0 unless that is less.
Tokens MtpModelLen(const Fields& text, const Layout& layout) {
  if (layout.draft_layers.empty() || !layout.max_model_len) return 0;
  auto least = static_cast<double>(*layout.max_model_len);
  for (const Fields& rope : RopesOf(text)) {
    const std::string type = RopeType(rope);
    if (!type.ends_with("yarn") && type != "deepseek_llama_scaling") return 0;
    const Tokens original = rope.IntOr("original_max_position_embeddings", 0, kMaxTokens);
    least = std::min(least, static_cast<double>(original) * rope.RealOr("factor", 0));
  }
  const auto positions = static_cast<Tokens>(least);
  return positions < *layout.max_model_len ? positions : 0;
}

ServingTraits TraitsOf(const Fields& root, const Fields& text, const Layout& layout) {
  const auto family = text.Child("kvsim_traits");
  ServingTraits traits = family ? ReadTraits(*family) : ServingTraits{};
  if (traits.default_model_len == 0 || traits.default_model_len >= layout.max_model_len) {
    traits.default_model_len = DefaultModelLen(text, layout);
  }
  // Transformers' own class takes the width of the rotary part for that of a whole head.
  if (const std::int64_t rope = traits.needs_remote_code ? text.IntOr("qk_rope_head_dim", 0) : 0;
      rope > 0 && text.IntOr("head_dim", 0) % rope == 0) {
    traits.local_head_divisor = text.IntOr("head_dim", 0) / rope;
  }
  if (text.IsSet("kv_lora_rank")) traits.plain_head_dim = PlainHeadWidth(text);
  traits.has_latent_sinks = text.IsSet("kv_lora_rank") && text.IsSet("learnable_sink");
  if (text.IsSet("dsa_config")) {
    traits.kernels = Kernels::kKimiSparse;
    traits.skips_only_plain_layers = false;
    traits.is_new_to_vllm = true;
  }
  // Not through Fields: the keys of an object that has been looked up must all be known.
  if (const Json tower = root.object().value("vision_config", Json()); tower.is_object()) {
    const auto size = [&](const char* key, std::int64_t usual) {
      const Json value = tower.value(key, Json());
      return value.is_number_unsigned() && value <= kMaxWidth ? value.get<std::int64_t>() : usual;
    };
    traits.vision_layers = size("num_hidden_layers", 24);
    traits.vision_width = size("hidden_size", 1024);
  }
  const Json attends = text.object().value("use_bidirectional_attention", Json());
  traits.two_way_images = traits.vision_width > 0 && (traits.two_way_images || attends == "vision");
  if (!traits.two_way_images) traits.min_batched_tokens = 0;
  return traits;
}

// Block-sparse attention reads whole pages.
Tokens SparseBlockSize(const Fields& text, const Layout& layout) {
  Tokens size = text.IntOr("index_block_size", 0);
  if (const auto sparse = text.Child("sparse_attention_config")) {
    size = sparse->IntOr("sparse_block_size", size);
  }
  return AnyCache(layout, HasIndex) ? size : 0;
}

// A wrapper writes only the keys that differ from its text model's defaults, so there an absent
// key need not mean one KV head for each query head.
void RequireKvHeadsInWrapper(const Fields& text, const Json& defaults, const Layout& layout) {
  const bool told =
      text.object().contains("num_key_value_heads") || defaults.contains("num_key_value_heads");
  const bool assumed = std::ranges::any_of(layout.layers, [&](const Layer& layer) {
    return !layer.empty() && layer[0].kv_heads == layout.attention_heads;
  });
  if (assumed && !told) {
    RefuseConfig(text, "num_key_value_heads",
                 "is missing, and kvsim does not know this family's default");
  }
}

}  // namespace

void RefuseConfig(const Fields& fields, std::string_view key, const std::string& cause) {
  fields.Refuse(key, cause +
                         "; size --with-vllm --layout-out FILE has vLLM itself plan it, or "
                         "describe it in a layout file (docs/layouts.md)");
}

std::optional<Tokens> LengthLimit(const Fields& text, const std::string& model_type,
                                  std::optional<Tokens> stated) {
  const auto length = [&](std::string_view key) {
    const Json* value = text.Find(key);
    const bool usable =
        value != nullptr && value->is_number() && *value >= 1 && *value <= kMaxTokens;
    return usable ? value->get<Tokens>() : kNever;
  };
  Tokens limit = length("model_max_length");
  if (limit == kNever) {
    for (const char* key : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
                            "max_sequence_length", "max_seq_length", "seq_len"}) {
      limit = std::min(limit, length(key));
    }
  }
  if (limit == kNever && !stated) return std::nullopt;
  // These kinds of RoPE scaling have already extended the stated length.
  constexpr std::array kExtended = {"deepseek_llama_scaling",
                                    "deepseek_yarn",
                                    "llama3",
                                    "longrope",
                                    "proportional",
                                    "su",
                                    "yarn"};
  double factor = 1;
  for (const Fields& rope : RopesOf(text)) {
    if (std::ranges::count(kExtended, RopeType(rope)) == 0) factor = rope.RealOr("factor", factor);
  }
  if (absl::StrContains(model_type, "gemma3")) factor = 1;
  const auto base = static_cast<double>(limit == kNever ? stated.value_or(1) : limit);
  return static_cast<Tokens>(std::clamp<double>(base * factor, 1, kMaxTokens));
}

bool IsServedFromParams(const Fields& root) {
  return DefaultsOf(root, FindTextModel(root)).contains("kvsim_served_from_params");
}

Layout ReadConfig(const Fields& root, const std::optional<Fields>& quant_config) {
  const Fields written = FindTextModel(root);
  const std::string model_type = ModelTypeOf(root, written);
  const Json defaults = DefaultsOf(root, written);
  const Fields text = written.WithDefaults(defaults);
  RefuseOtherModels(root, text, model_type);

  const std::vector<LayerType> types = ReadLayerTypes(text, CountLayers(text));
  const std::optional<Fields> scheme = FindScheme(root, text, quant_config);
  Layout layout = {.layers = std::vector<Layer>(types.size()),
                   .max_model_len = LengthLimit(text, model_type)};
  layout.traits = TraitsOf(root, text, layout);
  if (text.IsSet("compress_ratios") || text.IsSet("compress_rates")) {
    AddCompressed(text, layout);
  } else {
    AddAttention(text, types, layout.layers);
  }
  AddStates(text, types, layout.layers);
  AddOutputWindows(root, text, layout);
  AddCausalAudioEncoder(root, text, layout);
  if (std::ranges::any_of(layout.layers, [](const Layer& layer) {
        return std::ssize(layer) > kMaxCachesInLayer;
      })) {
    text.Refuse("num_hidden_layers", "leaves a layer with too many caches: check the dimensions");
  }
  if (model_type == "mistral_params" && text.Flag("fp8_kv_cache"))
    layout.kv_cache_dtype = "fp8_ds_mla";
  if (scheme) ReadCacheScheme(*scheme, root, text, layout);
  layout.traits.block_multiple = SparseBlockSize(text, layout);
  AddDraftLayers(root, text, layout);
  layout.traits.mtp_model_len = MtpModelLen(text, layout);
  ReadIndexFormat(text, scheme, layout);
  for (const std::string& key : text.Texts("kvsim_harmless")) text.Dismiss({key});
  if (text.Has("kvsim_note")) layout.notes.push_back(text.Text("kvsim_note"));
  if (text.Has("kvsim_served_from_params") && model_type != "mistral_params") {
    layout.notes.emplace_back(
        "vLLM serves this model from its params.json, which can say more: give that to --model");
  }
  layout.hidden_size = text.IntOr(kModelWidthKeys, 0);
  layout.attention_heads = text.IntOr({"num_attention_heads", "n_head", "n_heads"}, 0);
  layout.vocab_size =
      text.IntOr(text.Spelling({"vocab_size", "padded_vocab_size"}), 0, kMaxVocabulary);
  CheckUnreadKeys(text, layout);
  if (&text.object() != &root.object()) {
    RefuseUnknownWrapperKeys(root);
    RequireKvHeadsInWrapper(text, defaults, layout);
  }

  if (const auto count = std::ranges::count(types, LayerType::kCrossAttention); count > 0) {
    layout.notes.push_back(absl::StrFormat(
        "left out: %d cross-attention layers, whose cache grows with images, not tokens", count));
  }
  layout.weights = EstimateWeights(root, text, scheme, types, layout);
  return layout;
}

}  // namespace kvsim::internal
