#include "settings/shell/expansion.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/shell/arithmetic.h"

namespace kvsim::internal {
namespace {

constexpr std::string_view kUnknownOutput = "$(...)";

std::string_view LeadingName(std::string_view text) {
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return {text.begin(), std::ranges::find_if_not(text, in_name)};
}

// What stands between the bracket that opens `text` and its partner.
std::string_view TakeBracketed(std::string_view& text, char close) {
  constexpr int kDeepest = 32;
  std::size_t end = 1;
  for (int depth = 1; end < text.size(); ++end) {
    if (text[end] == text[0] && ++depth > kDeepest) Fail("brackets nest over %d deep", kDeepest);
    if (text[end] == close && --depth == 0) break;
  }
  const std::string_view inside = text.substr(1, end - 1);
  text.remove_prefix(std::min(end + 1, text.size()));
  return inside;
}

Words ValueOfName(std::string_view name, ShellVariables& variables) {
  if (name == "@" || name == "*") return {};
  if (name == "#") return {"0"};
  const Words* value = variables.Expand(name);
  return value != nullptr ? *value : Words{absl::StrFormat("${%s}", name)};
}

// The DEFAULT of ${NAME:-DEFAULT}.
Words OperandOf(std::string_view text, ShellVariables& variables) {
  const bool quoted = text.size() >= 2 && Contains("\"'", text[0]) && text.back() == text[0];
  if (quoted) text = text.substr(1, text.size() - 2);
  if (!text.starts_with("${") || !text.ends_with("[@]}")) return {ExpandVariables(text, variables)};
  text.remove_prefix(1);
  return TakeExpansion(text, variables);
}

Words ExpandBraced(std::string_view inside, ShellVariables& variables) {
  const std::string name(LeadingName(inside));
  if (name.empty()) return ValueOfName(inside.size() == 1 ? inside : "...", variables);
  std::string_view rest = inside.substr(name.size());
  if (rest.starts_with("[@]") || rest.starts_with("[*]")) rest.remove_prefix(3);
  const bool empty_is_unset = rest.starts_with(':');
  if (empty_is_unset) rest.remove_prefix(1);
  if (rest.empty() || rest[0] == '?') return ValueOfName(name, variables);

  const Words* value = variables.Expand(name);
  const bool is_set = value != nullptr && !(empty_is_unset && absl::StrJoin(*value, "").empty());
  if (rest[0] == '+') return is_set ? OperandOf(rest.substr(1), variables) : Words{""};
  if (rest[0] != '-' && rest[0] != '=') return {absl::StrFormat("${%s}", name)};
  if (is_set) return *value;
  Words fallback = OperandOf(rest.substr(1), variables);
  if (rest[0] == '=') variables.Set(name, fallback);
  return fallback;
}

Words ExpandParenthesised(std::string_view inside, ShellVariables& variables) {
  if (inside.starts_with('(') && inside.ends_with(')')) {
    const auto number = ShellArithmetic(ExpandVariables(inside, variables), variables);
    if (number) return {std::to_string(*number)};
  }
  const bool is_name = !inside.empty() && LeadingName(inside) == inside;
  return {is_name ? absl::StrFormat("$(%s)", inside) : std::string(kUnknownOutput)};
}

}  // namespace

const Words* ShellVariables::Expand(std::string_view name) {
  constexpr Bytes kMostExpanded = Bytes{4} << 20;
  const auto found = values_.find(name);
  if (found == values_.end()) return nullptr;
  for (const std::string& word : found->second) expanded_ += 8 + std::ssize(word);
  if (expanded_ > kMostExpanded)
    Fail("its variables expand to over %s", FormatBytes(kMostExpanded));
  return &found->second;
}

Words TakeExpansion(std::string_view& text, ShellVariables& variables) {
  if (text.starts_with('{')) return ExpandBraced(TakeBracketed(text, '}'), variables);
  if (text.starts_with('(')) return ExpandParenthesised(TakeBracketed(text, ')'), variables);
  const bool is_special = !text.empty() && Contains("@*#$", text[0]);
  const std::string_view name = is_special ? text.substr(0, 1) : LeadingName(text);
  text.remove_prefix(name.size());
  // Compose writes a plain dollar sign twice.
  return name.empty() || name == "$" ? Words{"$"} : ValueOfName(name, variables);
}

std::string ExpandVariables(std::string_view text, ShellVariables& variables) {
  std::string expanded;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c == '$') {
      expanded += absl::StrJoin(TakeExpansion(text, variables), " ");
    } else if (c == '\\' && text.starts_with('$')) {
      expanded += '$';
      text.remove_prefix(1);
    } else {
      expanded += c;
    }
  }
  return expanded;
}

std::string UnknownPartOf(std::string_view word) {
  const std::size_t dollar = word.find('$');
  if (dollar == std::string_view::npos) return "";
  const std::string_view rest = word.substr(dollar + 1);
  const bool bracketed = rest.starts_with('{') || rest.starts_with('(');
  const std::string_view name = LeadingName(rest.substr(bracketed ? 1 : 0));
  if (name.empty()) return std::string(bracketed ? kUnknownOutput : "");
  return rest.starts_with('(') ? absl::StrFormat("$(%.64s)", name)
                               : absl::StrFormat("$%.64s", name);
}

std::string_view AssignedName(std::string_view word) {
  const std::string_view name = LeadingName(word);
  const std::string_view rest = word.substr(name.size());
  return rest.starts_with('=') || rest.starts_with("+=") ? name : "";
}

}  // namespace kvsim::internal
