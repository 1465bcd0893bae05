// What the readers of config files and of servers' command lines share.
#pragma once

#include <string>

#include "kvsim/setting_sources.h"
#include "kvsim/settings.h"
#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim::internal {

inline constexpr Bytes kMaxConfigBytes = Bytes{1} << 20;

// The values of keys that are among `options` go to `resolved.options`. Throws Error.
Sweep ReadTomlConfig(const std::string& path, bool ignore_unmodelled,
                     const std::vector<std::string>& options, ResolvedSettings& resolved);

// Puts `over` on top of `base`. A model given one way replaces one given the other way.
void Overlay(Sweep& base, const Sweep& over);

// `text` as a path from the folder of `file`, if the setting may be a path and one is there.
std::string PathBeside(const std::string& file, const Setting& row, const std::string& text);

}  // namespace kvsim::internal
