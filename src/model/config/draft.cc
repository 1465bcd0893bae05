// The prediction module that a checkpoint brings for speculation (MTP).
#include <algorithm>

#include "model/caches.h"
#include "model/config/config.h"

namespace kvsim::internal {

std::vector<Layer> ReadDraftLayers(const Fields& text, const Layout& layout) {
  const std::string family = text.Text("kvsim_draft");
  if (family == "sliding" && text.IsSet("sliding_window")) {
    return {DraftAttention(text, LayerType::kSliding)};
  }
  // With several modules, how many are built depends on the family and on the number of drafts.
  const std::int64_t modules = text.IntOr({"mtp_num_hidden_layers", "num_nextn_predict_layers"}, 0);
  if (modules != 1 || text.Has("sparse_attention_config")) return {};
  if (layout.traits.kernels == Kernels::kDeepseekV4) return {{layout.layers.front().front()}};
  if (family == "listed") {
    const std::vector<std::string> types =
        text.Texts(text.Spelling({"mtp_layer_types", "layer_types"}));
    if (types.empty() || text.IsSet("mtp_sliding_windows")) return {};
    return {DraftAttention(text,
                           types[0] == "full_attention" ? LayerType::kFull : LayerType::kSliding)};
  }
  // Beside windows, only the family's own code tells which attention the module has.
  const bool has_windows =
      AnyCache(layout, [](const LayerCache& cache) { return cache.window > 0 && !cache.ring; });
  const auto is_full = [](const LayerCache& cache) { return cache.retention == Retention::kFull; };
  if (has_windows || !AnyCache(layout, is_full)) return {};
  return {DraftAttention(text, LayerType::kFull)};
}

}  // namespace kvsim::internal
