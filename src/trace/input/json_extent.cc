#include "trace/input/json_extent.h"

#include <cstddef>

namespace kvsim::internal {
namespace {

// Of the string that opens at `open`; or npos.
std::size_t ClosingQuoteOf(std::string_view text, std::size_t open) {
  for (std::size_t at = open;;) {
    at = text.find('"', at + 1);
    if (at == std::string_view::npos) return at;
    std::size_t escapes = 0;
    while (text[at - 1 - escapes] == '\\') ++escapes;
    if (escapes % 2 == 0) return at;
  }
}

// Follows the depth of `text`, up to the first character outside strings for which `stop` holds at
// the depth before it. Returns its place, or npos.
template <typename Stop>
std::size_t ScanBrackets(std::string_view text, std::int64_t& depth, const Stop& stop) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (stop(c)) return at;
    if (c == '"') {
      at = ClosingQuoteOf(text, at);
      if (at == std::string_view::npos) break;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return std::string_view::npos;
}

}  // namespace

std::int64_t OpenedBrackets(std::string_view text) {
  std::int64_t depth = 0;
  ScanBrackets(text, depth, [](char /*c*/) { return false; });
  return depth;
}

std::optional<std::string_view> NextJsonItem(std::string_view& rest) {
  const std::size_t start = rest.find_first_not_of(", \t\r\n");
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view text = rest.substr(start);
  std::int64_t depth = 0;
  const std::size_t end = ScanBrackets(
      text, depth, [&depth](char c) { return depth == 0 && (c == ',' || c == ']' || c == '}'); });
  if (end == std::string_view::npos) return std::nullopt;
  rest = text.substr(end == 0 ? 1 : end);
  const std::string_view item = text.substr(0, end);
  return item.substr(0, item.find_last_not_of(" \t\r\n") + 1);
}

}  // namespace kvsim::internal
