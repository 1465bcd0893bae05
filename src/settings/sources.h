// What the readers of config files and of servers' command lines share.
#pragma once

#include <string>

#include "kvsim/settings.h"
#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim {

inline constexpr Bytes kMaxConfigBytes = Bytes{1} << 20;

Sweep ReadTomlConfig(const std::string& path);

// `text` as a path from the folder of `file`, if the setting may be a path and one is there.
std::string NextTo(const std::string& file, const Setting& row, const std::string& text);

}  // namespace kvsim
