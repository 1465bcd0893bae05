// The prediction modules that a checkpoint brings for speculation (MTP).
#include <algorithm>

#include "model/caches.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kMaxModules = 256;

// A list that starts with the model's own layers has `skipped` of them.
std::vector<LayerType> ListedModules(const Fields& text, std::int64_t skipped,
                                     std::int64_t modules) {
  const std::string_view key =
      text.Spelling({"mtp_layer_types", "layer_types_with_mtp", "layer_types"});
  const std::vector<std::string> names = text.Texts(key);
  const std::int64_t first = key == "mtp_layer_types" ? 0 : skipped;
  std::vector<LayerType> types;
  if (first + modules > std::ssize(names)) return types;
  for (std::int64_t i = first; i < first + modules; ++i) {
    types.push_back(LayerTypeNamed(text, key, names[i]));
  }
  return types;
}

// The attention of each module; none if it is not known.
std::vector<LayerType> ModuleTypes(const Fields& root, const Fields& text, const Layout& layout) {
  const std::string rule = text.Text("kvsim_draft");
  if (rule == "sliding")
    return std::vector(text.IsSet("sliding_window") ? 1 : 0, LayerType::kSliding);
  const Fields config = rule == "mtp_config" ? root.Child("mtp_config").value_or(text) : text;
  std::int64_t modules = config.IntOr(
      config.Spelling({"num_mtp_modules", "mtp_num_hidden_layers", "num_nextn_predict_layers"}), 0,
      kMaxModules);
  if (text.Flag("mtp_use_repeated_layer")) modules = std::min<std::int64_t>(modules, 1);
  if (rule == "listed_or_sliding" && !text.Has("mtp_layer_types")) {
    return std::vector(modules, LayerType::kSliding);
  }
  if (rule == "listed" || rule == "listed_or_sliding") return ListedModules(text, 0, modules);
  if (rule == "listed_last") return ListedModules(text, std::ssize(layout.layers), modules);
  std::vector types(modules, LayerType::kFull);
  if (rule == "mtp_config") {
    for (const std::int64_t id : config.Ints("local_layer_ids")) {
      if (id < modules) types[id] = LayerType::kSliding;
    }
    return types;
  }
  // Beside windows, only the family's own code tells which attention a module has.
  const bool has_windows =
      AnyCache(layout, [](const LayerCache& cache) { return cache.window > 0 && !cache.ring; });
  const auto is_full = [](const LayerCache& cache) { return cache.retention == Retention::kFull; };
  if (has_windows || !AnyCache(layout, is_full)) types.clear();
  return types;
}

}  // namespace

void AddDraftLayers(const Fields& root, const Fields& text, Layout& layout) {
  std::vector<Layer>& drafts = layout.draft_layers;
  if (layout.traits.kernels == Kernels::kDeepseekV4) {
    drafts.assign(text.IntOr("num_nextn_predict_layers", 0, kMaxModules), {layout.layers[0][0]});
  } else {
    for (const LayerType type : ModuleTypes(root, text, layout)) {
      drafts.push_back(DraftAttention(text, type));
    }
  }
  const std::vector<std::int64_t> windows = text.Ints("mtp_sliding_windows");
  for (std::size_t i = 0; i < std::min(drafts.size(), windows.size()); ++i) {
    if (!drafts[i].empty() && drafts[i][0].window > 0 && windows[i] > 0) {
      drafts[i][0].window = windows[i];
    }
  }
  if (drafts.size() > 1) layout.traits.prediction_modules = std::ssize(drafts);
}

}  // namespace kvsim::internal
