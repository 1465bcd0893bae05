#include "settings/shell/expansion.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/shell/arithmetic.h"

namespace kvsim::internal {
namespace {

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
  if (name == "#") return {std::to_string(variables.arguments().size())};
  const Words* value = variables.Expand(name == "*" ? "@" : name);
  return value != nullptr ? *value : Words{absl::StrFormat("${%s}", name)};
}

// The DEFAULT of ${NAME:-DEFAULT}.
Words OperandOf(std::string_view text, ShellVariables& variables) {
  const bool quoted = text.size() >= 2 && Contains("\"'", text[0]) && text.back() == text[0];
  if (quoted) text = text.substr(1, text.size() - 2);
  const bool is_list = text == "$@" || (text.starts_with("${") && text.ends_with("[@]}"));
  if (!is_list) return {ExpandVariables(text, variables)};
  text.remove_prefix(1);
  return TakeExpansion(text, variables).words;
}

// The FLAGS of ${NAME:+FLAGS}, which may quote their values.
Expansion FlagsOf(std::string_view text, ShellVariables& variables) {
  if (!text.starts_with('-')) return {OperandOf(text, variables)};
  return {TakeShellCommand(text, variables).words, /*is_split=*/true};
}

// ${@:N}
Words ArgumentsFrom(std::string_view number, ShellVariables& variables) {
  const std::int64_t first = ParseCount(number).value_or(0);
  if (first < 1) return ValueOfName("...", variables);
  const Words all = ValueOfName("@", variables);
  return {all.begin() + std::min(first - 1, std::ssize(all)), all.end()};
}

std::optional<std::int64_t> Calculated(std::string_view text, ShellVariables& variables) {
  return ShellArithmetic(ExpandVariables(text, variables), variables);
}

// ${#NAME[@]}, ${!NAME[@]} or ${NAME[INDEX]}, with `mark` before the name.
Words PartOfArray(std::string_view mark, const std::string& name, std::string_view index,
                  ShellVariables& variables) {
  const Words* found = variables.Expand(name);
  Words unknown = {absl::StrFormat("${%s}", name)};
  if (found == nullptr || absl::StrJoin(*found, " ").find_first_of("$*") != std::string::npos)
    return unknown;
  const Words items = *found;
  if (mark == "#") return {std::to_string(items.size())};
  if (mark == "!" && items.empty()) return {};
  if (mark == "!") return NumbersBetween("0", std::to_string(items.size() - 1)).value_or(unknown);
  const std::int64_t place = Calculated(index, variables).value_or(-1);
  return place >= 0 && place < std::ssize(items) ? Words{items[place]} : unknown;
}

// What an unset variable gives is empty too, though it is kept to be named.
bool IsEmpty(std::string_view value, ShellVariables& variables) {
  if (!value.starts_with("${") || !value.ends_with('}')) return value.empty();
  const std::string_view name = value.substr(2, value.size() - 3);
  return LeadingName(name) == name && (ParseCount(name) || variables.Peek(name) == nullptr);
}

Expansion ExpandBraced(std::string_view inside, ShellVariables& variables) {
  if (const std::size_t open = inside.find('[');
      open > 0 && open < inside.size() && inside.ends_with(']')) {
    const std::string_view mark = inside.substr(0, Contains("#!", inside[0]) ? 1 : 0);
    const std::string array(inside.substr(mark.size(), open - mark.size()));
    const std::string_view index = inside.substr(open + 1, inside.size() - open - 2);
    const bool is_whole = index == "@" || index == "*";
    if (LeadingName(array) == array && is_whole != mark.empty())
      return {PartOfArray(mark, array, index, variables)};
  }
  if (inside.starts_with("@:") && !inside.starts_with("@:-"))
    return {ArgumentsFrom(inside.substr(2), variables)};
  const std::string name(inside.starts_with('@') ? "@" : LeadingName(inside));
  if (name.empty()) return {ValueOfName(inside.size() == 1 ? inside : "...", variables)};
  std::string_view rest = inside.substr(name.size());
  if (rest.starts_with("[@]") || rest.starts_with("[*]")) rest.remove_prefix(3);
  const bool empty_is_unset = rest.starts_with(':');
  if (empty_is_unset) rest.remove_prefix(1);
  if (rest.empty() || rest[0] == '?') return {ValueOfName(name, variables)};

  const Words* value = variables.Expand(name);
  const bool is_set =
      value != nullptr && !(empty_is_unset && IsEmpty(absl::StrJoin(*value, ""), variables));
  if (rest[0] == '+') return is_set ? FlagsOf(rest.substr(1), variables) : Expansion{{""}};
  if (rest[0] != '-' && rest[0] != '=') return {{absl::StrFormat("${%s}", name)}};
  if (is_set) return {*value};
  Words fallback = OperandOf(rest.substr(1), variables);
  if (rest[0] == '=') variables.Set(name, fallback);
  return {std::move(fallback)};
}

// What a command prints, if its text says that.
std::optional<std::string> OutputOf(std::string_view text, ShellVariables& variables) {
  text = Trimmed(text);
  if (!text.starts_with("seq ") && !text.starts_with("cat <<")) return std::nullopt;
  const ShellCommand command = TakeShellCommand(text, variables);
  const Words& words = command.words;
  if (!Trimmed(text).empty()) return std::nullopt;
  if (command.input) return std::string(Trimmed(*command.input));
  if (words.size() != 2 && words.size() != 3) return std::nullopt;
  const auto numbers = NumbersBetween(words.size() == 2 ? "1" : words[1], words.back());
  return numbers ? std::optional(absl::StrJoin(*numbers, "\n")) : std::nullopt;
}

Words ExpandParenthesised(std::string_view inside, ShellVariables& variables) {
  if (inside.starts_with('(') && inside.ends_with(')')) {
    const auto number = Calculated(inside, variables);
    if (number) return {std::to_string(*number)};
  }
  if (std::optional<std::string> output = OutputOf(inside, variables)) return {std::move(*output)};
  const bool is_name = !inside.empty() && LeadingName(inside) == inside;
  return {is_name ? absl::StrFormat("$(%s)", inside) : std::string(kUnknownOutput)};
}

}  // namespace

std::optional<Words> NumbersBetween(std::string_view first, std::string_view last) {
  constexpr std::int64_t kMost = 64;
  const std::int64_t from = ParseCount(first).value_or(-1);
  const std::int64_t to = ParseCount(last).value_or(-1);
  if (from < 0 || to < from || to - from >= kMost) return std::nullopt;
  Words numbers;
  for (std::int64_t i = 0; i <= to - from; ++i) numbers.push_back(std::to_string(from + i));
  return numbers;
}

Words TakeCountedLoop(std::string_view& text, ShellVariables& variables) {
  std::string_view outer = TakeBracketed(text, ')');
  const std::string head = absl::StrReplaceAll(ToAbsl(TakeBracketed(outer, ')')), {{" ", ""}});
  const std::vector<std::string_view> parts = SplitAt(';', head);
  const std::string name(AssignedName(head));
  if (name.empty() || parts.size() != 3 || !parts[1].starts_with(name + "<") ||
      (parts[2] != name + "++" && parts[2] != "++" + name && parts[2] != name + "+=1")) {
    return {};
  }
  const std::string_view bound = parts[1].substr(name.size() + 1);
  const bool is_included = bound.starts_with('=');
  const auto first = Calculated(parts[0].substr(name.size() + 1), variables);
  const auto end = Calculated(bound.substr(is_included ? 1 : 0), variables);
  if (!first || !end || *end < 0) return {};
  const std::int64_t last = *end - (is_included ? 0 : 1);
  std::optional<Words> words =
      last < *first ? Words() : NumbersBetween(std::to_string(*first), std::to_string(last));
  if (words) words->insert(words->begin(), {name, "in"});
  return words.value_or(Words());
}

Expansion TakeExpansion(std::string_view& text, ShellVariables& variables) {
  if (text.starts_with('{')) return ExpandBraced(TakeBracketed(text, '}'), variables);
  if (text.starts_with('(')) return {ExpandParenthesised(TakeBracketed(text, ')'), variables)};
  const bool is_special = !text.empty() && Contains("@*#$0123456789", text[0]);
  const std::string_view name = is_special ? text.substr(0, 1) : LeadingName(text);
  text.remove_prefix(name.size());
  // Compose writes a plain dollar sign twice.
  return {name.empty() || name == "$" ? Words{"$"} : ValueOfName(name, variables)};
}

std::string ExpandVariables(std::string_view text, ShellVariables& variables) {
  std::string expanded;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c == '$') {
      expanded += absl::StrJoin(TakeExpansion(text, variables).words, " ");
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
