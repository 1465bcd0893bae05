#include "settings/toml.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text_file.h"
#include "settings/rows.h"
#include "settings/server/serve.h"
#include "settings/sources.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

std::string TomlText(const Setting& row, const toml::node& node) {
  if (const auto* text = node.as_string()) return PathBeside(*node.source().path, row, text->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return ExactReal(real->get());
  Fail("%s must be a number, a string, true or false, or a list of those", row.name);
}

std::vector<std::string> TomlTexts(const Setting& row, const toml::node& node) {
  const toml::array* list = node.as_array();
  if (!list) return {TomlText(row, node)};
  std::vector<std::string> texts;
  for (const toml::node& item : *list) texts.push_back(TomlText(row, item));
  return texts;
}

std::vector<std::string> OptionTexts(std::string_view name, const toml::node& node) {
  try {
    return TomlTexts({.name = name}, node);
  } catch (const Error& error) {
    Fail("%s: %s", Where(node), error.what());
  }
}

void SetFromServe(const toml::node& node, Sweep& sweep, std::vector<std::string>& files) {
  const std::string folder = std::filesystem::path(*node.source().path).parent_path();
  Sweep served = ReadServed(node.value_or(""), {.overrides = sweep, .folder = folder}, files);
  Overlay(served, sweep);
  sweep = std::move(served);
}

// The parser limits the nesting of values, but recurses without limit on dotted keys.
void RefuseDeepKeys(const std::string& path, std::string_view text) {
  constexpr int kMostDots = 1000;
  int line = 1;
  int dots = 0;
  for (const char c : text) {
    if (c == '.' && ++dots > kMostDots)
      Fail("%s:%d: over %d dots in a line", path, line, kMostDots);
    if (c == '\n') {
      ++line;
      dots = 0;
    }
  }
}

}  // namespace

toml::table ReadToml(const std::string& path) {
  const std::string text = ReadTextFile(path, kMaxConfigBytes);
  RefuseDeepKeys(path, text);
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    Fail("%s:%d: not valid TOML: %s", path, error.source().begin.line, error.description());
  }
}

std::string Where(const toml::node& node) {
  return absl::StrFormat("%s:%d", *node.source().path, node.source().begin.line);
}

void SetFromToml(std::string_view name, const toml::node& node, Sweep& sweep,
                 std::vector<std::string>* files) {
  if (name == "prefill" && node.is_table()) {
    for (const auto& [key, value] : *node.as_table()) {
      SetFromToml(std::string(kPrefillScope).append(key.str()), value, sweep);
    }
    return;
  }
  try {
    if (name == "serve") {
      std::vector<std::string> unlisted;
      SetFromServe(node, sweep, files != nullptr ? *files : unlisted);
      return;
    }
    if (node.is_table()) Fail("expected a setting, not the table [%s]", name);
    sweep.Set(name, TomlTexts(SettingNamed(name), node));
  } catch (const Error& error) {
    Fail("%s: %s", Where(node), error.what());
  }
}

Sweep ReadTomlConfig(const std::string& path, bool ignore_unmodelled,
                     const std::vector<std::string>& options, ResolvedSettings& resolved) {
  const toml::table table = ReadToml(path);
  std::vector<std::pair<std::string_view, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(key.str(), &node);
  // Lists make axes in the order written, and `serve` needs to know whether to go on.
  std::ranges::sort(entries, {}, [](const auto& entry) {
    return std::pair(entry.first == "serve", entry.second->source().begin.line);
  });
  Sweep sweep;
  if (ignore_unmodelled) sweep.fixed.SetDefault(kSetting.ignore_unmodelled, true);
  for (const auto& [name, node] : entries) {
    std::string option(name);
    std::ranges::replace(option, '_', '-');
    if (std::ranges::count(options, option) > 0) {
      resolved.options[option] = OptionTexts(option, *node);
    } else {
      SetFromToml(name, *node, sweep, &resolved.files);
    }
  }
  return sweep;
}

}  // namespace kvsim::internal
