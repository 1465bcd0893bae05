// Messages on standard error.
#pragma once

#include <string_view>

namespace kvsim::internal {

// What -v asks for. Any thread may call it.
void LogDebug(std::string_view message);
void LogWarning(std::string_view message);
// Has no prefix, so that an editor can follow "FILE:LINE: cause".
void LogError(std::string_view message);

}  // namespace kvsim::internal
