// Settings from config files and from a server's own command line.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/settings.h"

namespace kvsim {

struct SettingSources {
  std::vector<std::string> config;   // TOML, or vLLM's YAML; later files win
  std::optional<std::string> serve;  // wins over the files
  Sweep flags;                       // wins over all
  std::vector<std::string> options;  // other names that a TOML file may hold
};

struct ResolvedSettings {
  Sweep sweep;
  std::vector<std::string> files;                           // that were read
  std::map<std::string, std::vector<std::string>> options;  // the texts of those that were found
};

// Throws Error.
ResolvedSettings ResolveSettings(const SettingSources& sources);

}  // namespace kvsim
