// Mistral's own format, params.json. vLLM serves some of its models from nothing else.
#include <initializer_list>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kUsualParamsLength = 128'000;

using Renamings = std::initializer_list<std::pair<const char*, const char*>>;

Json Renamed(const Fields& fields, Renamings names) {
  Json keys = Json::object();
  for (const auto& [own, usual] : names) {
    if (const Json* value = fields.Find(own)) keys[usual] = *value;
  }
  return keys;
}

Fields RequiredChild(const Fields& fields, const char* key) {
  const std::optional<Fields> child = fields.Child(key);
  if (!child) fields.Refuse(key, "is missing");
  return *child;
}

Json IndexKeys(const Fields& dsa, std::int64_t layers) {
  Json keys = {{"architectures", Json::array({"MistralLarge4ForCausalLM"})},
               {"index_head_dim", dsa.Int({"index_head_dim", "head_dim"})},
               {"fp8_kv_cache", dsa.Flag("fp8_kv_cache")}};
  if (dsa.IsSet("index_sharing")) {
    const std::string sharing = dsa.Text("index_sharing");
    const std::vector<std::string_view> period = SplitAt(',', sharing);
    for (std::int64_t i = 0; i < layers; ++i) {
      keys["indexer_types"].push_back(period[i % std::ssize(period)]);
    }
  }
  return keys;
}

Json SourceLayers(const Fields& sharing) {
  const std::string list = sharing.Text("source_layers_str");
  Json sources = Json::array();
  for (const std::string_view item : SplitAt(',', list)) {
    std::int64_t layer = 0;
    if (!absl::SimpleAtoi(ToAbsl(item), &layer)) {
      sharing.Refuse("source_layers_str", "must be layers' numbers, with commas between them");
    }
    sources.push_back(layer);
  }
  return sources;
}

// Only a causal encoder keeps a cache.
Json AudioKeys(const Fields& whisper) {
  const Fields encoder = RequiredChild(whisper, "encoder_args");
  Json keys = {{"audio_config", Renamed(encoder, {{"dim", "hidden_size"},
                                                  {"hidden_dim", "intermediate_size"},
                                                  {"n_layers", "num_hidden_layers"}})}};
  if (!encoder.Flag("causal")) return keys;
  keys["architectures"] = {"VoxtralRealtimeGeneration"};
  keys["downsample_factor"] = RequiredChild(whisper, "downsample_args").Int("downsample_factor");
  keys["audio_config"].update({{"num_attention_heads", encoder.Int("n_heads")},
                               {"head_dim", encoder.Int("head_dim")},
                               {"sliding_window", encoder.Int("sliding_window", kMaxTokens)}});
  return keys;
}

}  // namespace

bool IsMistralParams(const Json& root) {
  return root.contains("dim") && root.contains("n_layers") && !root.contains("architectures") &&
         root.value("model_type", Json("transformer")) == "transformer";
}

Json ConfigKeysOfParams(const Fields& params) {
  Json keys = Renamed(params, {{"hidden_dim", "intermediate_size"},
                               {"tied_embeddings", "tie_word_embeddings"},
                               {"vision_encoder", "vision_config"}});
  keys["model_type"] = "mistral_params";
  if (!params.Has("max_position_embeddings")) keys["max_position_embeddings"] = kUsualParamsLength;
  if (const auto moe = params.Child("moe")) {
    keys.update(Renamed(*moe, {{"num_experts", "n_routed_experts"},
                               {"num_experts_per_tok", "num_experts_per_tok"},
                               {"expert_hidden_dim", "moe_intermediate_size"},
                               {"num_shared_experts", "n_shared_experts"},
                               {"first_k_dense_replace", "first_k_dense_replace"}}));
  }
  if (const auto format = params.Child("quantization")) {
    keys["quantization_config"] = {{"quant_method", format->Text("qformat_weight")}};
  }
  if (const auto dsa = params.Child("dsa")) {
    keys.update(IndexKeys(*dsa, params.Int("n_layers", kMaxLayers)));
  }
  if (const auto sharing = params.Child("kv_sharing");
      sharing && sharing->IsSet("source_layers_str")) {
    keys["kv_source_layers"] = SourceLayers(*sharing);
  }
  if (const auto towers = params.Child("multimodal")) {
    if (const auto whisper = towers->Child("whisper_model_args")) keys.update(AudioKeys(*whisper));
  }
  for (const char* read : {"moe", "dsa", "kv_sharing", "multimodal", "quantization", "mtp"}) {
    keys[read] = nullptr;
  }
  return keys;
}

}  // namespace kvsim::internal
