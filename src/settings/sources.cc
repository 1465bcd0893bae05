#include "settings/sources.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "kvsim/setting_sources.h"
#include "settings/rows.h"
#include "settings/server/serve.h"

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
  if (over.fixed.IsGiven(kSetting.layers)) base.fixed.Unset(kSetting.model);
  if (over.fixed.IsGiven(kSetting.model)) {
    for (const std::string_view name : kUniformModelSettings) base.fixed.Unset(name);
  }
  base.Merge(over);
}

ResolvedSettings ResolveSettings(const SettingSources& sources) {
  if (sources.config.empty() && !sources.serve) return {.sweep = sources.flags};
  ResolvedSettings resolved{.files = sources.config};
  const auto context = [&] {
    ServeContext made = {.overrides = sources.flags};
    if (resolved.sweep.fixed.Get(kSetting.ignore_unmodelled)) {
      made.overrides.fixed.Set(kSetting.ignore_unmodelled, true);
    }
    return made;
  };
  for (const std::string& path : sources.config) {
    const bool yaml =
        absl::EndsWithIgnoreCase(path, ".yaml") || absl::EndsWithIgnoreCase(path, ".yml");
    Overlay(resolved.sweep,
            yaml ? ReadVllmConfigFile(path, context())
                 : ReadTomlConfig(path, context().overrides.fixed.Get(kSetting.ignore_unmodelled),
                                  sources.options, resolved));
  }
  if (sources.serve) Overlay(resolved.sweep, ReadServed(*sources.serve, context(), resolved.files));
  Overlay(resolved.sweep, sources.flags);
  return resolved;
}

}  // namespace kvsim
