// quantization_config: mostly about weights, and now and then about the cache.
#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "model/caches.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr double kMxfp4Bytes = 0.5 + 1.0 / 32;

// Each group has a scale: one byte in the float formats, and else two and perhaps a zero point.
double BytesPerWeight(const Fields& format, std::int64_t bits) {
  const double group = format.object().value("group_size", Json()).is_number_unsigned()
                           ? static_cast<double>(format.IntOr("group_size", 0))
                           : 0;
  const double scale = format.Text("type") == "float" ? 1 : 2.5;
  return static_cast<double>(bits) / 8 + (group > 0 ? scale / group : 0);
}

struct WeightFormat {
  double bytes = 2;
  std::int64_t activation_bits = 16;
};

WeightFormat FormatOfGroup(const Fields& group) {
  const auto weights = group.Child("weights");
  const auto inputs = group.Child("input_activations");
  if (!weights) return {};
  return {BytesPerWeight(*weights, weights->Int("num_bits", 32)),
          inputs ? inputs->Int("num_bits", 32) : 16};
}

WeightFormat FormatOfMethod(const Fields& scheme) {
  const std::string method =
      absl::AsciiStrToLower(scheme.Text("quant_method") + " " + scheme.Text("quant_algo"));
  if (absl::StrContains(method, "mxfp4")) return {kMxfp4Bytes};
  if (absl::StrContains(method, "fp4"))
    return {0.5 + 1.0 / 16, absl::StrContains(method, "a16") ? 16 : 4};
  if (absl::StrContains(method, "mxfp8")) return {1 + 1.0 / 32, 8};
  if (absl::StrContains(method, "fp8")) return {1, 8};
  if (scheme.Flag("load_in_8bit")) return {1};
  if (scheme.Flag("load_in_4bit")) return {0.5 + 2.0 / 64};
  if (!scheme.Has("bits") && scheme.Has("kv_cache_scheme")) return {};
  return {BytesPerWeight(scheme, scheme.Int(scheme.Spelling({"bits", "w_bit"}), 32))};
}

// The part of a layer that a module's name, or a pattern of names, stands for; null for any other.
double LayerFormats::* PartNamed(std::string_view module) {
  const auto has = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return Contains(module, word); });
  };
  if (has({"vis", "audio", "mtp", "index"})) return nullptr;
  if (has({"shared_expert"})) return &LayerFormats::mlp;
  if (has({"expert"})) return &LayerFormats::experts;
  if (has({"attn", "attention"})) return &LayerFormats::attention;
  if (has({"mlp", "ffn", "feed_forward", "up_proj", "down_proj"})) return &LayerFormats::mlp;
  return has({"mixer"}) ? &LayerFormats::attention : nullptr;
}

// Gives `format` to the part that `module` names: in its layer, or in all if it names none. Returns
// whether that is a part of a layer.
bool Assign(std::string_view module, const WeightFormat& format, Quantization& into) {
  if (Contains(module, "lm_head")) into.head = format.bytes;
  const auto part = PartNamed(module);
  if (part == nullptr) return false;
  std::span<LayerFormats> layers = into.layers;
  constexpr std::string_view kBeforeNumber = "layers.";
  if (const std::size_t at = module.find(kBeforeNumber); at != std::string_view::npos) {
    std::size_t layer = 0;
    const std::string_view rest = module.substr(at + kBeforeNumber.size());
    if (absl::SimpleAtoi(std::string(rest.substr(0, rest.find('.'))), &layer)) {
      layers = layer < layers.size() ? layers.subspan(layer, 1) : layers.first(0);
    }
  }
  for (LayerFormats& formats : layers) formats.*part = format.bytes;
  // Most of a step's arithmetic is in the MLPs.
  if (part == &LayerFormats::experts ||
      (part == &LayerFormats::mlp && !Contains(module, "shared"))) {
    into.activation_bits = std::min(into.activation_bits, format.activation_bits);
  }
  return true;
}

// ModelOpt lists each module with its format. The others keep that of the checkpoint it started
// from.
Quantization ReadListedModules(const Fields& scheme, const Fields& modules, std::int64_t layers) {
  const double rest = scheme.Text("quant_method") == "fp8" ? 1 : 2;
  Quantization mixed = {.layers = std::vector(layers, LayerFormats{rest, rest, rest})};
  for (const auto& [module, entry] : modules.object().items()) {
    if (entry.is_object()) Assign(module, FormatOfMethod(modules.Within(entry)), mixed);
  }
  return mixed;
}

// Each group names its targets. "Linear" stands for all that no other group names.
Quantization ReadGroups(const Fields& groups, std::int64_t layers) {
  Quantization mixed = {.layers = std::vector<LayerFormats>(layers)};
  std::vector<Fields> named;
  for (const auto& item : groups.object().items()) {
    const Fields group = groups.Child(item.key()).value_or(groups);
    if (std::ranges::count(group.Texts("targets"), "Linear") == 0) {
      named.push_back(group);
      continue;
    }
    for (const char* part : {"attn", "mlp", "experts"}) Assign(part, FormatOfGroup(group), mixed);
  }
  for (const Fields& group : named) {
    const WeightFormat format = FormatOfGroup(group);
    bool is_known = false;
    for (const std::string& target : group.Texts("targets")) {
      is_known = Assign(target, format, mixed) || is_known;
    }
    if (!is_known) group.Refuse("targets", "names no part of a layer that kvsim knows");
  }
  return mixed;
}

constexpr std::array kExclusionKeys = {"ignore", "ignored_layers", "modules_to_not_convert",
                                       "exclude_modules"};

// Whether the modules left at 16 bits include, in most layers, one that `name` is part of.
bool LeavesOut(const Fields& scheme, const std::string& name, std::int64_t layers) {
  std::int64_t count = 0;
  for (const char* key : kExclusionKeys) {
    for (const std::string& module : scheme.Texts(key)) {
      const std::size_t at = module.find(name);
      if (at == std::string::npos || module.find("vis") != std::string::npos) continue;
      // A name that goes on is one projection or norm of the module, not all of it.
      if (module.find_first_not_of(".*$", at + name.size()) != std::string::npos) continue;
      count += std::ranges::any_of(module, absl::ascii_isdigit) ? 1 : layers;
    }
  }
  return 2 * count > layers;
}

// Why vLLM leaves the cache at the model's own width; empty if it follows the format under `key`.
std::string_view WhyPassedOver(const Fields& scheme, std::string_view key, const Fields& root,
                               const Fields& text, const Layout& layout) {
  const std::string method = absl::AsciiStrToLower(scheme.Text("quant_method"));
  // Only the class of plain attention looks at this one.
  if (method.starts_with("compressed")) {
    const bool is_mla =
        AnyCache(layout, &LayerCache::is_latent) && !layout.traits.whole_heads_in_vllm;
    if (is_mla || text.Has("kvsim_unquantised_attention")) {
      return "this model's attention takes no format from compressed-tensors";
    }
    if (AnyCache(layout,
                 [](const LayerCache& cache) { return cache.is_buffer() || HasIndex(cache); })) {
      RefuseConfig(scheme, key, "may not reach this model's own attention");
    }
    return "";
  }
  // ModelOpt's own file has this key, and names no method.
  if (!method.starts_with("modelopt") && !(method.empty() && key == "kv_cache_quant_algo")) {
    return "its quant_method is neither modelopt nor compressed-tensors";
  }
  if (text.Has("quantization_config") && !root.Has("quantization_config")) {
    return "ModelOpt's counts only at the top of a config";
  }
  const auto cache = scheme.Find(key)->is_object() ? scheme.Child(key) : std::nullopt;
  const bool is_static = !cache || (cache->Has("dynamic") && !cache->Flag("dynamic"));
  return is_static || cache->IntOr("num_bits", 0) != 8 ? "" : "it does not set dynamic to false";
}

}  // namespace

std::optional<Fields> FindScheme(const Fields& root, const Fields& text,
                                 const std::optional<Fields>& quant_config) {
  const auto within = [](const Fields& fields) {
    return fields.Child(fields.Spelling({"quantization_config", "compression_config"}));
  };
  for (const std::optional<Fields>& scheme : {within(root), within(text), quant_config}) {
    if (scheme) return scheme->Child("quantization").value_or(*scheme);
  }
  return std::nullopt;
}

Quantization ReadQuantization(const Fields& scheme, const Fields& text, std::int64_t layers) {
  const auto groups = scheme.Child("config_groups");
  const std::size_t group_count = groups ? groups->object().size() : 0;
  if (const auto modules = scheme.Child("quantized_layers");
      modules && !modules->object().empty()) {
    return ReadListedModules(scheme, *modules, layers);
  }
  if (groups && group_count > 1) return ReadGroups(*groups, layers);
  if (scheme.Text("quant_algo") == "MIXED_PRECISION") scheme.Refuse("quant_algo", "mixes formats");
  const WeightFormat format =
      groups && group_count == 1
          ? FormatOfGroup(groups->Child(groups->object().begin().key()).value_or(*groups))
          : FormatOfMethod(scheme);
  const bool fp4_experts =
      text.Text("expert_dtype") == "fp4" || scheme.Text("expert_dtype") == "fp4";
  const LayerFormats formats = {
      .attention = LeavesOut(scheme, "self_attn", layers) ? 2 : format.bytes,
      .mlp = LeavesOut(scheme, "shared_experts", layers) ? 2 : format.bytes,
      .experts = fp4_experts ? kMxfp4Bytes : format.bytes};
  return {.layers = std::vector(layers, formats), .activation_bits = format.activation_bits};
}

bool QuantisesModule(const Fields& scheme, std::string_view name) {
  if (const auto listed = scheme.Child("quantized_layers"); listed && !listed->object().empty()) {
    return std::ranges::any_of(listed->object().get_ref<const Json::object_t&>(),
                               [&](const auto& item) { return Contains(item.first, name); });
  }
  const auto names_it = [&](const std::string& module) { return Contains(module, name); };
  return !LeavesOut(scheme, "self_attn", 1) &&
         std::ranges::none_of(kExclusionKeys, [&](const char* key) {
           return std::ranges::any_of(scheme.Texts(key), names_it);
         });
}

void ReadCacheScheme(const Fields& scheme, const Fields& root, const Fields& text, Layout& layout) {
  const std::string_view key = scheme.Spelling({"kv_cache_scheme", "kv_cache_quant_algo"});
  if (!scheme.IsSet(key)) return;
  if (const std::string_view reason = WhyPassedOver(scheme, key, root, text, layout);
      !reason.empty()) {
    layout.notes.push_back(
        absl::StrFormat("vLLM passes over this config's %s, as %s", key, reason));
    return;
  }
  std::string name;
  if (scheme.Find(key)->is_string()) {
    name = absl::AsciiStrToLower(scheme.Text(key));
  } else if (const auto cache = scheme.Child(key); cache && cache->Text("type") == "float") {
    const std::int64_t bits = cache->Int("num_bits");
    name = (bits == 4 ? "nvfp" : "fp") + std::to_string(bits);
  }
  if (name != "fp8" && name != "nvfp4") RefuseConfig(scheme, key, "is neither FP8 nor NVFP4");
  layout.kv_cache_dtype = name;
}

}  // namespace kvsim::internal
