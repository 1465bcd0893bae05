#pragma once

#include <nlohmann/json_fwd.hpp>

namespace kvsim {

// Keeps keys in the order written. Include <nlohmann/json.hpp> to use one.
using Json = nlohmann::ordered_json;

}  // namespace kvsim
