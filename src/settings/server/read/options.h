// A server's flags, read as its engine's own parser reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"
#include "settings/server/server.h"

namespace kvsim::internal {

struct ServerOption {
  enum class Origin : std::uint8_t {
    kEngine,    // a flag of the engine, or an environment variable
    kKvsim,     // one of kvsim's own settings
    kUnknown,   // no flag that kvsim knows
    kNotAFlag,  // a word that no flag takes, or a variable that may hold flags
  };

  std::string name;   // the engine's; "$NAME" for a variable, "flag.key" for a key of a flag's JSON
  std::string shown;  // how messages call it; never a secret
  Json value;         // null if it lacks one
  std::string where;  // "FILE:LINE", or empty
  Origin origin = Origin::kEngine;
  bool is_default = false;  // the parser would give it this value anyway
};

// In the order written: config files, arguments, environment. Of a flag that is repeated, the last
// stands. Throws Error.
std::vector<ServerOption> OptionsOf(const Server& server, PastedFiles& files);

// `value`, parsed if it is the text of a JSON object. Throws Error past a limit.
Json AsObject(const Json& value);

}  // namespace kvsim::internal
