#include "trace/rows/record.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

// "1,200" or "1 200": groups of three digits, which in a count cannot be a fraction.
std::optional<std::int64_t> GroupedNumber(std::string_view text) {
  const std::string marked =
      absl::StrReplaceAll(ToAbsl(text), {{" ", ","}, {"'", ","}, {"\u00a0", ","}, {"\u202f", ","}});
  const std::optional<std::int64_t> number = WholeNumber(absl::StrReplaceAll(marked, {{",", ""}}));
  return number && *number >= 0 && FormatCount(*number) == marked ? number : std::nullopt;
}

bool SaysNoValue(std::string_view text) {
  constexpr std::array<std::string_view, 7> kWords = {"",   "null", "none", "nan",
                                                      "na", "n/a",  "\\n"};
  return text.size() <= 4 && std::ranges::any_of(kWords, [text](std::string_view word) {
           return EqualsIgnoreCase(text, word);
         });
}

}  // namespace

bool MayBeLoggedText(std::string_view text) {
  constexpr std::size_t kLongestValue = 48;
  constexpr std::ptrdiff_t kMostLetters = 12;
  const auto is_letter = [](char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); };
  return text.size() > kLongestValue ||
         (Contains(text, ' ') && std::ranges::count_if(text, is_letter) > kMostLetters);
}

std::uint64_t LabelOf(std::string_view text) {
  if (const auto number = ParseAll<std::uint64_t>(text)) return *number;
  if (const auto number = WholeNumber(text)) return static_cast<std::uint64_t>(*number);
  return std::hash<std::string_view>()(text);
}

const Column& OwnColumn(Field field) {
  static const auto columns = [] {
    std::array<Column, kFieldNames.size()> all;
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i] = {.name = std::string(kFieldNames[i]), .field = static_cast<Field>(i), .rank = -1};
    }
    return all;
  }();
  return columns[static_cast<std::size_t>(field)];
}

double Value::TextToReal() const {
  const std::optional<double> number = RealNumber(Trimmed(text));
  if (kind == Kind::kList || !number) Reject("a number");
  return *number;
}

std::optional<double> Value::ToRealIfNumber() const {
  if (kind == Kind::kList) return std::nullopt;
  return kind == Kind::kText ? RealNumber(Trimmed(text)) : ToReal();
}

std::int64_t Value::ToInteger(std::int64_t low, std::int64_t high) const {
  const std::optional<std::int64_t> grouped =
      kind == Kind::kText ? GroupedNumber(text) : std::nullopt;
  const double number = grouped ? static_cast<double>(*grouped) : ToReal();
  if (number != std::floor(number) || number < static_cast<double>(low) ||
      number > static_cast<double>(high)) {
    Reject(absl::StrCat("a whole number from ", FormatCount(low), " to ", FormatCount(high)));
  }
  return static_cast<std::int64_t>(number);
}

std::uint64_t Value::ToLabel() const {
  if (kind == Kind::kList) Reject("a name or a number");
  if (kind == Kind::kInteger) return static_cast<std::uint64_t>(integer);
  return kind == Kind::kText ? LabelOf(text) : LabelOf(absl::StrFormat("%.17g", real));
}

std::string Value::ToText() const {
  if (kind == Kind::kInteger) return absl::StrCat(integer);
  if (kind == Kind::kReal) return ExactReal(real);
  return std::string(kind == Kind::kText ? text : "[...]");
}

void Value::Reject(std::string_view expected) const {
  const std::string shown = ToText();
  if (MayBeLoggedText(shown)) Fail("%s must be %s, but holds text", column->name, expected);
  Fail("%s must be %s, got \"%s\"", column->name, expected, shown);
}

std::span<const std::uint64_t> Record::ToList(Value& value) {
  if (value.kind == Value::Kind::kList) return value.list;
  value.list.clear();
  if (value.kind != Value::Kind::kText) return value.list = {value.ToLabel()};
  const auto is_separator = [](char c) { return c == ',' || c == ' ' || c == '|' || c == ';'; };
  std::string_view text = value.text;
  if (text.starts_with('[') != text.ends_with(']')) value.Reject("a whole list");
  if (text.starts_with('[')) text = text.substr(1, text.size() - 2);
  for (const char* at = text.data(); at != text.data() + text.size();) {
    const char* const end = std::find_if(at, text.data() + text.size(), is_separator);
    if (end != at) value.list.push_back(LabelOf({at, end}));
    at = std::max(end, at + 1);
  }
  return value.list;
}

void Record::SetOtherCell(const Column& column, std::string_view text) {
  // A date is spared the attempt. Text that is a number after all is converted when it is used.
  const bool is_iso_date = text.size() > 4 && text[4] == '-';
  const bool may_be_real = IsMeasure(column.field) && !is_iso_date;
  if (const std::optional<double> real = may_be_real ? RealNumber(text) : std::nullopt) {
    SetReal(column, *real);
  } else if (!SaysNoValue(text)) {
    SetText(column, text);
  }
}

}  // namespace kvsim::internal
