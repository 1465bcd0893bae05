#include "settings/sources.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "kvsim/setting_sources.h"
#include "settings/rows.h"
#include "settings/server_flags.h"

namespace kvsim {

using namespace internal;

std::string internal::PathBeside(const std::string& file, const Setting& row,
                                 const std::string& text) {
  if (!row.path || text.empty()) return text;
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  std::error_code error;
  // A policy is named FILE:CLASS.
  const bool there = exists(folder / text.substr(0, text.rfind(':')), error);
  return there ? (folder / text).string() : text;
}

void internal::Overlay(Sweep& base, const Sweep& over) {
  if (over.fixed.IsGiven("layers")) base.fixed.Unset("model");
  if (over.fixed.IsGiven("model")) {
    for (const std::string_view name : kUniformModelSettings) base.fixed.Unset(name);
  }
  base.Merge(over);
}

ResolvedSettings ResolveSettings(const SettingSources& sources) {
  if (sources.config.empty() && !sources.serve) return {.sweep = sources.flags};
  ResolvedSettings resolved{.files = sources.config};
  const auto ignore_unmodelled = [&] {
    return sources.flags.fixed.Bool("ignore-unmodelled") ||
           resolved.sweep.fixed.Bool("ignore-unmodelled");
  };
  for (const std::string& path : sources.config) {
    const bool yaml =
        absl::EndsWithIgnoreCase(path, ".yaml") || absl::EndsWithIgnoreCase(path, ".yml");
    Overlay(resolved.sweep,
            yaml ? TranslateFlags(VllmDialect(), ReadYamlFlags(path), ignore_unmodelled())
                 : ReadTomlConfig(path, ignore_unmodelled(), sources.options, resolved));
  }
  if (sources.serve)
    Overlay(resolved.sweep, ReadServeCommand(*sources.serve, ignore_unmodelled(), resolved.files));
  Overlay(resolved.sweep, sources.flags);
  return resolved;
}

}  // namespace kvsim
