#include "settings/shell/functions.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "settings/shell/words.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

bool TakeMark(std::string_view& text, std::string_view mark) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(mark.size());
  return true;
}

// Up to the brace that closes one which has been read.
std::string_view TakeBody(std::string_view& text) {
  const std::string_view body = text;
  ShellVariables scratch;
  std::size_t size = body.size();
  for (std::int64_t depth = 1; depth > 0 && !text.empty();) {
    const std::size_t before = body.size() - text.size();
    const Words words = TakeShellCommand(text, scratch).words;
    // A brace is a keyword only where a command could begin.
    for (const std::string& word : words) {
      depth += word == "{" ? 1 : word == "}" ? -1 : 0;
      if (!IsOneOf(word, "{ then do else !") && words[0] != "function") break;
    }
    if (depth <= 0) size = before;
  }
  return body.substr(0, size);
}

}  // namespace

std::optional<ShellFunction> TakeShellFunction(std::string_view& text) {
  std::string_view rest = text;
  const bool has_keyword = TakeMark(rest, "function ");
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || Contains("_-:.", c); };
  const std::string name(rest.begin(), std::ranges::find_if_not(rest, in_name));
  rest.remove_prefix(name.size());
  const bool has_brackets = TakeMark(rest, "(") && TakeMark(rest, ")");
  if (name.empty() || !(has_keyword || has_brackets) || !TakeMark(rest, "{")) return std::nullopt;
  text = rest;
  return ShellFunction{name, std::string(TakeBody(text))};
}

}  // namespace kvsim::internal
