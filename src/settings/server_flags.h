// A real server's flags, and what each means to kvsim.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/settings.h"

namespace kvsim::internal {

struct ServerFlag {
  // With '-' for '_', and no leading dashes. A key within a JSON value follows a dot. An
  // environment variable is "$NAME".
  std::string name;
  std::vector<std::string> values;
  std::string where;  // "--serve", or "FILE:LINE"
};

// Lists of names are separated by spaces, and '*' in a name matches anything.
struct ServerDialect {
  struct Meaning {
    std::string_view flags;
    std::string_view setting;
    std::string_view value;  // that a switch gives the setting; else it takes the flag's own
  };
  struct Unmodelled {
    std::string_view flags;
    std::string_view feature;
    std::string_view harmless;  // values at which the flag does nothing
  };

  std::string_view name;
  // A flag is looked up in these, in order.
  std::string_view exempt;  // ignored, although a later rule matches
  std::span<const Meaning> meanings;
  bool shares_names = false;  // kvsim's own settings are then its flags too
  std::span<const Unmodelled> unmodelled;
  std::string_view ignored;
};

const ServerDialect& VllmDialect();
const ServerDialect& SglangDialect();

// Rewrites the flags whose values mean something else in SGLang.
void AdaptSglangFlags(std::vector<ServerFlag>& flags);

// Lists ignored flags in a warning, by name alone, since their values may be secrets. Throws Error
// for unknown and unmodelled ones unless `ignore_unmodelled`.
Sweep TranslateFlags(const ServerDialect& dialect, const std::vector<ServerFlag>& flags,
                     bool ignore_unmodelled);

// The flags that a server's YAML config file stands for. Throws Error.
std::vector<ServerFlag> ReadYamlFlags(const std::string& path);

// Reads a pasted command line. Adds the config files that it names to `files`. Throws Error.
Sweep ReadServeCommand(std::string_view text, bool ignore_unmodelled,
                       std::vector<std::string>& files);

}  // namespace kvsim::internal
