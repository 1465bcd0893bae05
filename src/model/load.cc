// The forms that --model takes.
#include "model/load.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/text_table.h"
#include "kvsim/layout.h"
#include "model/built_in.h"
#include "model/checkpoint.h"
#include "model/config/config.h"
#include "model/hub.h"
#include "model/layout_file.h"

namespace kvsim {

using namespace internal;

namespace {

JsonFile ReadModelJson(const std::filesystem::path& path) { return {path, ReadTextFile(path)}; }

bool DescribesItsFolder(const std::filesystem::path& path) {
  return path.filename() == "config.json" || path.filename() == "params.json";
}

Layout LoadCheckpoint(const std::filesystem::path& folder, const Fields& config) {
  std::optional<JsonFile> quant_config;
  if (std::error_code error; exists(folder / "hf_quant_config.json", error)) {
    quant_config = ReadModelJson(folder / "hf_quant_config.json");
  }
  Layout layout =
      ReadConfig(config, quant_config ? std::optional(Fields(*quant_config)) : std::nullopt);
  MeasureWeights(folder, config, layout);
  return layout;
}

// A layout has no config left to change, but its length limit can follow.
void OverrideLayout(const Fields& keys, Layout& layout) {
  if (const auto text = keys.Child("text_config")) OverrideLayout(*text, layout);
  layout.max_model_len = LengthLimit(keys, "", layout.max_model_len);
  keys.Dismiss({"rope_theta", "architectures"});
  for (const auto& item : keys.object().items()) {
    if (!keys.WasLookedUp(item.value())) {
      keys.Refuse(item.key(), "can be changed only in a config: give the config.json to --model");
    }
  }
}

Layout LoadModelFile(const std::filesystem::path& path, const std::string& name,
                     const JsonFile* overrides) {
  JsonFile file = ReadModelJson(path);
  const bool is_layout = file.root().contains("cache_layers");
  if (IsMistralParams(file.root())) {
    file.Override(ConfigKeysOfParams(Fields(file)));
  } else if (std::error_code error; path.filename() == "config.json" &&
                                    exists(path.parent_path() / "params.json", error) &&
                                    IsServedFromParams(Fields(file))) {
    return LoadModelFile(path.parent_path() / "params.json", name, overrides);
  }
  std::vector<std::string> notes;
  if (overrides && !is_layout) {
    file.Override(OverridesThatApply(file.root(), overrides->root(), notes));
  }
  const Fields root(file);
  Layout layout;
  if (is_layout) {
    layout = ReadLayoutFile(root);
    if (overrides) OverrideLayout(Fields(*overrides), layout);
  } else if (DescribesItsFolder(path)) {
    layout = LoadCheckpoint(path.parent_path(), root);
  } else {
    layout = ReadConfig(root, std::nullopt);
  }
  layout.notes.insert(layout.notes.end(), notes.begin(), notes.end());
  if (layout.name.empty()) layout.name = name;
  return layout;
}

[[noreturn]] void RefuseUnknownModel(const std::string& model) {
  Fail(
      "--model %s is not a file, a folder with a config.json, a model in the local Hub cache or a "
      "built-in name%s\n%s\n%s",
      model, BuiltInHint(model), HubAdvice(model),
      absl::StripSuffix(Wrap("Built in: ", absl::StrJoin(BuiltInModels(), ", ")), "\n"));
}

}  // namespace

Layout UniformLayout(std::int64_t layers, std::int64_t kv_heads, std::int64_t head_dim,
                     std::optional<Tokens> sliding_window) {
  const LayerCache cache = {.retention = sliding_window ? Retention::kSliding : Retention::kFull,
                            .window = sliding_window.value_or(0),
                            .kv_heads = kv_heads,
                            .head_dim = head_dim,
                            .v_head_dim = head_dim};
  return {.name = "uniform", .layers = std::vector<Layer>(layers, {cache})};
}

std::optional<ModelFile> internal::FindModelFile(const std::string& model) {
  std::error_code error;
  std::filesystem::path path = model;
  if (is_directory(path, error)) {
    const bool has_only_params =
        !exists(path / "config.json", error) && exists(path / "params.json", error);
    path /= has_only_params ? "params.json" : "config.json";
  }
  if (exists(path, error)) {
    const std::filesystem::path whole = absolute(path, error).lexically_normal();
    return ModelFile{path,
                     DescribesItsFolder(whole) ? whole.parent_path().filename() : whole.stem()};
  }
  const std::optional<std::filesystem::path> snapshot = FindInHubCache(model);
  return snapshot ? std::optional(ModelFile{*snapshot / "config.json", model}) : std::nullopt;
}

Layout internal::ParseLayout(const std::string& origin, std::string text) {
  const JsonFile file(origin, std::move(text));
  return ReadLayoutFile(Fields(file));
}

Layout LoadLayout(const std::string& model, const std::string& overrides) {
  const std::optional<JsonFile> changes =
      overrides.empty() ? std::nullopt : std::optional(JsonFile("--hf-overrides", overrides));
  const JsonFile* const keys = changes ? &*changes : nullptr;
  if (const auto file = FindModelFile(model)) return LoadModelFile(file->path, file->name, keys);
  std::optional<Layout> layout = FindBuiltIn(model);
  if (!layout) RefuseUnknownModel(model);
  if (keys) OverrideLayout(Fields(*keys), *layout);
  return *layout;
}

}  // namespace kvsim
