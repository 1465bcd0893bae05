// A setting's text to its value.
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

std::optional<std::string> MatchWord(const Setting& row, const std::string& text) {
  for (const std::string_view word : SplitAt('|', row.words)) {
    if (EqualsIgnoreCase(word, text)) return std::string(word);
  }
  return std::nullopt;
}

std::optional<bool> ParseBool(const std::string& text) {
  bool value = absl::EqualsIgnoreCase(text, "on");
  if (value || absl::EqualsIgnoreCase(text, "off") || absl::SimpleAtob(text, &value)) return value;
  return std::nullopt;
}

// A number of GiB may be written as a size too.
std::optional<double> ParseRealOf(const Setting& row, const std::string& text) {
  const std::optional<double> number = ParseReal(text);
  if (number || row.placeholder != "GIB") return number;
  const std::optional<double> bytes = ParseSize(text);
  return bytes ? std::optional(*bytes / kGiB) : std::nullopt;
}

std::string ShowLimit(const Setting& row, double limit) {
  if (row.type == SettingType::kSize) return FormatBytes(limit);
  if (row.type == SettingType::kDuration) return ExactDuration(std::llround(limit));
  return limit == std::floor(limit) ? FormatCount(std::llround(limit)) : ExactReal(limit);
}

[[noreturn]] void Refuse(const Setting& row, const std::string& text, const std::string& wanted) {
  const std::string words = absl::StrReplaceAll(std::string(row.words), {{"|", ", "}});
  Fail("--%s must be %s%s%s, got \"%.200s\"", row.name, wanted,
       words.empty() || row.type == SettingType::kText ? "" : " or ", words, text);
}

template <typename Number>
Number InRange(const Setting& row, const std::string& text, std::optional<Number> number,
               const std::string& wanted) {
  if (!number) Refuse(row, text, wanted);
  const auto value = static_cast<double>(*number);
  if (value < row.min) Refuse(row, text, "at least " + ShowLimit(row, row.min));
  if (value > row.max) Refuse(row, text, "at most " + ShowLimit(row, row.max));
  return *number;
}

}  // namespace

Settings::Value ParseSetting(const Setting& row, std::string_view text) {
  std::string value(Trimmed(text));
  if (row.name.starts_with(kPrefillScope) && value == kAsIfNotGiven) return value;
  if (std::optional<std::string> word = MatchWord(row, value)) return *word;
  switch (row.type) {
    case SettingType::kBool:
      if (const std::optional<bool> flag = ParseBool(value)) return *flag;
      Refuse(row, value, "true or false");
    case SettingType::kInt:
      return InRange(row, value, ParseCount(value), "a whole number");
    case SettingType::kReal:
      return InRange(row, value, ParseRealOf(row, value), "a number");
    case SettingType::kSize:
      return InRange(row, value, ParseSize(value), "a size such as 20GiB");
    case SettingType::kDuration:
      if (row.or_date && (Contains(value, ':') || std::ranges::count(value, '-') == 2))
        return value;
      return InRange(row, value, ParseDuration(value), "a time such as 30s or 50ms");
    case SettingType::kText:
      break;
  }
  if (!row.words.empty()) Refuse(row, value, "one of ");
  if (value.empty()) Fail("--%s needs a value", row.name);
  return value;
}

std::vector<std::string> SplitList(const Setting& row, std::string_view text) {
  if (row.commas == Commas::kLiteral) return {std::string(text)};
  std::vector<std::string> values;
  for (const auto piece : absl::StrSplit(std::string(text), ',')) {
    const std::string item(absl::StripAsciiWhitespace(piece));
    if (row.commas == Commas::kBeforeLetter && !values.empty() && !absl::ascii_isalpha(item[0])) {
      values.back().append(",").append(item);
    } else {
      values.push_back(item);
    }
  }
  return values;
}

}  // namespace kvsim::internal
