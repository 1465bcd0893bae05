#include "study/deployment/model.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "model/caches.h"
#include "model/footprint.h"
#include "model/gpu.h"
#include "settings/rows.h"
#include "study/deployment/defaults.h"

namespace kvsim::internal {
namespace {

// All that ModelOf reads.
std::string ModelKey(const Settings& settings) {
  std::string key;
  const auto add = [&](std::string_view name) {
    key.append(settings.Has(name) ? settings.ToText(name) : "").push_back('\0');
  };
  add(kSetting.model);
  add(kSetting.hf_overrides);
  std::ranges::for_each(kUniformModelSettings, add);
  return key;
}

bool HasDraftModel(const Settings& settings) {
  return settings.Has(kSetting.speculative_method) &&
         !settings.Is(kSetting.speculative_method, "ngram") &&
         settings.Get(kSetting.num_speculative_tokens) > 0;
}

// A method with 0 tokens is allowed, as the row without speculation in a comparison.
void RequireWholeSpeculation(const Settings& settings) {
  const bool has_method = settings.Has(kSetting.speculative_method);
  if (has_method ? !settings.IsGiven(kSetting.num_speculative_tokens)
                 : settings.Get(kSetting.num_speculative_tokens) > 0) {
    Fail("--speculative-method and --num-speculative-tokens go together: give both");
  }
}

// 0 for `auto`.
int BitsOf(const std::string& dtype) {
  if (dtype == "auto") return 0;
  if (dtype == "float32" || dtype == "float") return 32;
  return dtype == "int8" || dtype == "fp8" ? 8 : 16;
}

void ApplyQuantization(const Settings& settings, Weights& weights) {
  const std::string& method = settings.Get(kSetting.quantization);
  if (const std::optional<Weights> loaded = QuantizeWeights(weights, method)) {
    weights = *loaded;
  } else if (!settings.IsGiven(kSetting.weights)) {
    Fail(
        "this model's weights are 16-bit, and their size under --quantization %.40s is not known: "
        "give --weights, or the quantised checkpoint's config.json to --model",
        method);
  }
}

void AddRedundantExperts(std::int64_t copies, Weights& weights) {
  if (weights.experts == 0) return;
  const double share = static_cast<double>(copies) / static_cast<double>(weights.experts);
  const auto more = static_cast<Bytes>(std::min(share * static_cast<double>(weights.expert_bytes),
                                                static_cast<double>(kMaxWeightBytes)));
  weights.bytes += more;
  weights.expert_bytes += more;
  weights.experts += copies;
}

// Several prediction modules serve only MTP, and some families build no more than the drafts need.
void ChoosePredictionModules(const Settings& settings, Layout& layout) {
  std::int64_t& modules = layout.traits.prediction_modules;
  if (modules <= 1) return;
  modules = std::min(modules, std::ssize(layout.draft_layers));
  if (!settings.Is(kSetting.speculative_method, "mtp")) {
    modules = 0;
  } else if (layout.traits.module_for_each_draft) {
    modules = std::min(modules, settings.Get(kSetting.num_speculative_tokens));
  }
  layout.draft_layers.resize(modules);
  if (modules > 1 && settings.Get(kSetting.num_speculative_tokens) > 1) {
    layout.notes.emplace_back(
        "with several prediction modules, vLLM can end a hit or a chunk a few tokens earlier than "
        "kvsim, to let each module read ahead");
  }
}

// EAGLE's drafter is a checkpoint of its own, nearly always of one layer like the model's. A layout
// that gives no weights is a sketch, and has only the draft layers that it lists.
void AssumeDraftModel(const Settings& settings, Layout& layout) {
  if (!layout.draft_layers.empty() || !layout.weights) return;
  if (settings.from_server() && settings.Is(kSetting.speculative_method, "mtp")) {
    Fail(
        "kvsim knows no prediction module (MTP) of %s: size --with-vllm asks vLLM itself, or list "
        "its layers in a layout file",
        layout.name);
  }
  const LayerCache* attention = FindCache(
      layout, [](const LayerCache& cache) { return !IsState(cache) && !cache.is_buffer(); });
  if (!attention) Fail("%s has no attention layer, so kvsim cannot guess its drafter", layout.name);
  layout.draft_layers = {{{.kv_heads = attention->kv_heads,
                           .head_dim = attention->head_dim,
                           .v_head_dim = attention->v_head_dim}}};
  layout.notes.emplace_back(
      "the draft model is taken to be one full layer with the model's own heads; a layout file "
      "can list others");
}

void DisableMla(Layout& layout) {
  if (!AnyCache(layout, &LayerCache::is_latent)) return;
  const std::int64_t width = layout.traits.plain_head_dim;
  if (width == 0 || AnyCache(layout, HasIndex)) {
    Fail("%s cannot be served without MLA: %s", layout.name,
         layout.traits.whole_heads_in_vllm ? "give it the model_type of its class"
                                           : "leave out VLLM_MLA_DISABLE");
  }
  for (std::vector<Layer>* layers : {&layout.layers, &layout.draft_layers}) {
    for (Layer& layer : *layers) {
      std::ranges::replace_if(
          layer, &LayerCache::is_latent,
          LayerCache{.kv_heads = std::max<std::int64_t>(layout.attention_heads, 1),
                     .head_dim = width,
                     .v_head_dim = width});
    }
  }
}

void ReadSkippedLayers(const std::string& list, PagingOptions& options) {
  for (const auto item : absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    std::int64_t layer = 0;
    if (item == "sliding_window") {
      options.skips_windows = true;
    } else if (absl::SimpleAtoi(item, &layer) && layer >= 0) {
      options.skipped_layers.push_back(layer);
    } else {
      Fail("--kv-cache-dtype-skip-layers takes layers' numbers and sliding_window, got \"%.60s\"",
           std::string(item));
    }
  }
}

}  // namespace

Layout ModelOf(const Settings& settings) {
  for (const std::string_view name : kUniformModelSettings) {
    if (settings.Has(kSetting.model) && settings.Has(name)) {
      Fail("--%s describes a uniform model, in place of --model: give one or the other", name);
    }
  }
  if (settings.Has(kSetting.model)) {
    return LoadLayout(settings.Get(kSetting.model),
                      settings.Find(kSetting.hf_overrides).value_or(""));
  }
  if (!settings.Has(kSetting.layers) || !settings.Has(kSetting.kv_heads) ||
      !settings.Has(kSetting.head_dim)) {
    Fail(
        "name a model: --model with a config.json or a name such as llama-3.1-8b, or all of "
        "--layers, --kv-heads and --head-dim");
  }
  if (settings.Has(kSetting.hf_overrides)) Fail("--hf-overrides changes a config: give --model");
  return UniformLayout(settings.Get(kSetting.layers), settings.Get(kSetting.kv_heads),
                       settings.Get(kSetting.head_dim), settings.Find(kSetting.sliding_window));
}

void ModelCache::Add(const Settings& settings, Layout layout) {
  const std::scoped_lock lock(mutex_);
  models_.emplace(ModelKey(settings), std::move(layout));
}

const Layout& ModelCache::Of(const Settings& settings) {
  std::string key = ModelKey(settings);
  const std::scoped_lock lock(mutex_);
  auto found = models_.find(key);
  if (found == models_.end()) found = models_.emplace(std::move(key), ModelOf(settings)).first;
  return found->second;
}

Layout AsServed(Layout layout, const Settings& settings) {
  if (layout.plan) return layout;
  if (layout.traits.whole_heads_in_vllm && settings.Is(kSetting.engine, "vllm") &&
      AnyCache(layout, &LayerCache::is_latent)) {
    layout.notes.emplace_back("vLLM does not use MLA for this model_type, and caches whole heads");
    DisableMla(layout);
  }
  if (settings.Get(kSetting.mla_disable)) DisableMla(layout);
  if (HasDraftModel(settings)) {
    ChoosePredictionModules(settings, layout);
    AssumeDraftModel(settings, layout);
  }
  if (layout.weights && settings.Has(kSetting.quantization)) {
    ApplyQuantization(settings, *layout.weights);
  } else if (layout.weights && BitsOf(settings.Get(kSetting.dtype)) == 32) {
    layout.weights = ScaleWeights(*layout.weights, 2);
  }
  if (layout.weights)
    AddRedundantExperts(settings.Get(kSetting.num_redundant_experts), *layout.weights);
  return layout;
}

DraftTree DraftTreeOf(const Settings& settings) {
  const std::int64_t drafts = settings.Get(kSetting.num_speculative_tokens);
  if (!settings.Is(kSetting.cache_style, "radix") || !HasDraftModel(settings) ||
      settings.Get(kSetting.speculative_eagle_topk) == 1) {
    return {.depth = drafts};
  }
  return {.depth = settings.Find(kSetting.speculative_num_steps).value_or(drafts),
          .branches = settings.Get(kSetting.speculative_eagle_topk)};
}

PagingOptions PlacementOf(const Settings& settings) {
  RequireWholeSpeculation(settings);
  const auto count = [&](const IntSetting& row) { return static_cast<int>(settings.Get(row)); };
  PagingOptions options = {
      .block_size = settings.Get(kSetting.block_size),
      .kv_cache_dtype = settings.Get(kSetting.kv_cache_dtype),
      .tensor_parallel_size = count(kSetting.tensor_parallel_size),
      .pipeline_parallel_size = count(kSetting.pipeline_parallel_size),
      .hybrid_manager = !settings.Get(kSetting.disable_hybrid_kv_cache_manager),
      .speculative_tokens = settings.Get(kSetting.num_speculative_tokens),
      .draft_model = HasDraftModel(settings),
      .rules = ReleaseOf(settings).profile->rules,
      .data_parallel_size = count(kSetting.data_parallel_size),
      .context_parallel_size = count(kSetting.decode_context_parallel_size),
      .attention_backend = settings.Find(kSetting.attention_backend).value_or(""),
      .gdn_prefill_backend = settings.Get(kSetting.gdn_prefill_backend),
      .language_model_only = settings.Get(kSetting.language_model_only),
      .model_bits = std::max(BitsOf(settings.Get(kSetting.dtype)), 16),
      .conv_bits = BitsOf(settings.Get(kSetting.mamba_cache_dtype)),
      .recurrent_bits = BitsOf(settings.Get(kSetting.mamba_ssm_cache_dtype)),
      .indexer_kv_dtype = settings.Get(kSetting.indexer_kv_dtype)};
  if (settings.Has(kSetting.gpu)) {
    options.gpu_capability = FindGpu(settings.Get(kSetting.gpu)).capability;
  }
  ReadSkippedLayers(settings.Find(kSetting.kv_cache_dtype_skip_layers).value_or(""), options);
  return options;
}

}  // namespace kvsim::internal
