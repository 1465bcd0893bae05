// Settings from a deployment as it is written: a command, a script, a compose file, manifests,
// Helm values or a start-up log.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/settings.h"

namespace kvsim::internal {

struct ServeContext {
  // What wins over the text. It also chooses among several models, and has --ignore-unmodelled.
  Sweep overrides;
  // Where the files that the text names are looked for first. With none, no file is opened.
  std::optional<std::string> folder = "";
};

// `text` may be "@FILE". Adds the files that it reads to `files`. Throws Error.
Sweep ReadServed(std::string_view text, const ServeContext& context,
                 std::vector<std::string>& files);

// Reads vLLM's own config file. Throws Error.
Sweep ReadVllmConfigFile(const std::string& path, const ServeContext& context);

}  // namespace kvsim::internal
