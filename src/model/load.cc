// The forms that --model takes.
#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "base/text_file.h"
#include "base/text_table.h"
#include "embedded/kBuiltInLayouts.h"
#include "kvsim/layout.h"
#include "model/checkpoint.h"
#include "model/config/config.h"
#include "model/layout_file.h"

namespace kvsim {

using namespace internal;

namespace {

JsonFile ReadModelJson(const std::filesystem::path& path) { return {path, ReadTextFile(path)}; }

// Only a file named config.json is taken to describe the other files in its folder.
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

Layout LoadModelFile(const std::filesystem::path& path, const std::string& name) {
  const JsonFile file = ReadModelJson(path);
  const Fields root(file);
  Layout layout;
  if (root.object().contains("cache_layers")) {
    layout = ReadLayoutFile(root);
  } else if (path.filename() == "config.json") {
    layout = LoadCheckpoint(path.parent_path(), root);
  } else {
    layout = ReadConfig(root, std::nullopt);
  }
  if (layout.name.empty()) layout.name = name;
  return layout;
}

std::optional<Layout> FindBuiltIn(const std::string& name) {
  for (const EmbeddedFile& built_in : kBuiltInLayouts) {
    if (built_in.name != name + ".json") continue;
    const JsonFile file(name, std::string(built_in.text));
    return ReadLayoutFile(Fields(file));
  }
  return std::nullopt;
}

// "meta-llama/Meta-Llama-3.1-8B-Instruct" has the shape of llama-3.1-8b.
std::string BuiltInNameFor(const std::string& id) {
  const std::string lower = absl::AsciiStrToLower(id.substr(id.find('/') + 1));
  absl::string_view name = absl::StripPrefix(lower, "meta-");
  for (const char* suffix : {"-hf", "-chat", "-instruct", "-it"})
    absl::ConsumeSuffix(&name, suffix);
  return std::string(name);
}

[[noreturn]] void RefuseUnknownModel(const std::string& model, const std::string& name) {
  const std::vector<std::string> names = BuiltInModels();
  const auto base = std::ranges::find_if(
      names, [&](const std::string& built_in) { return name.starts_with(built_in + '-'); });
  Fail(
      "--model %s is not a file, a folder with a config.json, a model in the local Hub cache or a "
      "built-in name%s\nkvsim downloads nothing: fetch the model's config.json and give it to "
      "--model, which wins over --serve.\n%s",
      model,
      base == names.end()
          ? DidYouMean(name, names)
          : "; if it is a quantised " + *base + ", name that and add --quantization",
      absl::StripSuffix(Wrap("Built in: ", absl::StrJoin(names, ", ")), "\n"));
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

std::vector<std::string> BuiltInModels() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : kBuiltInLayouts)
    names.push_back(std::filesystem::path(file.name).stem());
  return names;
}

Layout LoadLayout(const std::string& model) {
  std::error_code error;
  std::filesystem::path path = model;
  if (is_directory(path, error)) path /= "config.json";
  if (exists(path, error)) {
    const std::filesystem::path whole = absolute(path, error).lexically_normal();
    return LoadModelFile(
        path, whole.filename() == "config.json" ? whole.parent_path().filename() : whole.stem());
  }
  if (const auto snapshot = FindInHubCache(model))
    return LoadModelFile(*snapshot / "config.json", model);
  const std::string name = BuiltInNameFor(model);
  if (std::optional<Layout> layout = FindBuiltIn(name)) {
    if (name != absl::AsciiStrToLower(model)) {
      layout->notes.push_back(model + " is not in the Hub cache, so the built-in " + name +
                              " stands for it");
    }
    return *layout;
  }
  RefuseUnknownModel(model, name);
}

}  // namespace kvsim
