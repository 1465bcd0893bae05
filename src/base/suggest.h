#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvsim::internal {

// "; did you mean block-size?" for the choice nearest to `name`, or "" if none is near.
// `prefix` is shown before the choice.
std::string DidYouMean(std::string_view name, const std::vector<std::string>& choices,
                       std::string_view prefix = "");

}  // namespace kvsim::internal
