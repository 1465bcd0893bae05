// Finds where JSON values end, without parsing them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kvsim::internal {

// How many more brackets `text` opens than it closes.
std::int64_t OpenedBrackets(std::string_view text);

// Takes the next item off `rest`, which follows a list's opening bracket or one of its items. At
// the closing bracket it takes that, and the item is empty. If `rest` ends too soon, it takes
// nothing.
std::optional<std::string_view> NextJsonItem(std::string_view& rest);

}  // namespace kvsim::internal
