// quantization_config: mostly about weights, and now and then about the cache.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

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

WeightFormat ReadWeightFormat(const Fields& scheme) {
  if (scheme.Text("quant_algo") == "MIXED_PRECISION") scheme.Refuse("quant_algo", "mixes formats");
  if (const auto groups = scheme.Child("config_groups"); groups && !groups->object().empty()) {
    if (groups->object().size() > 1) scheme.Refuse("config_groups", "mixes formats");
    const Fields group = groups->Child(groups->object().begin().key()).value_or(*groups);
    const auto weights = group.Child("weights");
    const auto inputs = group.Child("input_activations");
    if (!weights) return {};
    return {BytesPerWeight(*weights, weights->Int("num_bits", 32)),
            inputs ? inputs->Int("num_bits", 32) : 16};
  }
  const std::string method =
      absl::AsciiStrToLower(scheme.Text("quant_method") + " " + scheme.Text("quant_algo"));
  if (absl::StrContains(method, "mxfp4")) return {0.5 + 1.0 / 32};
  if (absl::StrContains(method, "fp4")) return {0.5 + 1.0 / 16, 4};
  if (absl::StrContains(method, "fp8")) return {1, 8};
  if (scheme.Flag("load_in_8bit")) return {1};
  if (scheme.Flag("load_in_4bit")) return {0.5 + 2.0 / 64};
  if (!scheme.Has("bits") && scheme.Has("kv_cache_scheme")) return {};
  return {BytesPerWeight(scheme, scheme.Int(scheme.Spelling({"bits", "w_bit"}), 32))};
}

// Whether the modules left at 16 bits include, in most layers, one that `name` is part of.
bool LeavesOut(const Fields& scheme, const std::string& name, std::int64_t layers) {
  std::int64_t count = 0;
  for (const char* key :
       {"ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules"}) {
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
  const WeightFormat format = ReadWeightFormat(scheme);
  const bool fp4_experts =
      text.Text("expert_dtype") == "fp4" || scheme.Text("expert_dtype") == "fp4";
  return {.attention = LeavesOut(scheme, "self_attn", layers) ? 2 : format.bytes,
          .mlp = LeavesOut(scheme, "shared_experts", layers) ? 2 : format.bytes,
          .experts = fp4_experts ? 0.5 + 1.0 / 32 : format.bytes,
          .activation_bits = format.activation_bits};
}

std::string ReadCacheScheme(const Fields& scheme) {
  const std::string_view key = scheme.Spelling({"kv_cache_scheme", "kv_cache_quant_algo"});
  if (!scheme.IsSet(key)) return "";
  std::string name;
  if (scheme.Find(key)->is_string()) {
    name = absl::AsciiStrToLower(scheme.Text(key));
  } else if (const auto cache = scheme.Child(key); cache && cache->Text("type") == "float") {
    const std::int64_t bits = cache->Int("num_bits");
    name = (bits == 4 ? "nvfp" : "fp") + std::to_string(bits);
  }
  if (name != "fp8" && name != "nvfp4") RefuseConfig(scheme, key, "is neither FP8 nor NVFP4");
  return name;
}

}  // namespace kvsim::internal
