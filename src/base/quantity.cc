#include "base/quantity.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace kvsim::internal {
namespace {

constexpr std::string_view kPrefixes = "kmgtp";

// `number` times the power of `base` that `prefix` stands for.
std::optional<double> Scaled(const std::string& number, char prefix, double base) {
  const std::size_t power = kPrefixes.find(absl::ascii_tolower(prefix));
  const std::optional<double> value = ParseReal(number);
  if (!value || power == std::string_view::npos) return std::nullopt;
  return *value * std::pow(base, static_cast<double>(power + 1));
}

std::optional<std::int64_t> Rounded(std::optional<double> value) {
  if (!value || std::abs(*value) > 0x1p62) return std::nullopt;
  return std::llround(*value);
}

std::string ThreeDigits(double value, std::string_view unit) {
  const int decimals = std::abs(value) < 9.995 ? 2 : std::abs(value) < 99.95 ? 1 : 0;
  return absl::StrFormat("%.*f %s", decimals, value, unit);
}

}  // namespace

std::optional<double> ParseReal(std::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(std::string(text), &value) || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<double> ParseShare(std::string_view text) {
  if (!text.ends_with('%')) return ParseReal(text);
  return ParseReal(std::string(text.substr(0, text.size() - 1)).append("e-2"));
}

std::optional<std::int64_t> ParseCount(std::string_view text) {
  std::string number = absl::StrReplaceAll(std::string(text), {{"_", ""}});
  if (std::int64_t count = 0; absl::SimpleAtoi(number, &count)) return count;
  if (const std::optional<double> value = ParseReal(number)) {
    return *value == std::floor(*value) ? Rounded(value) : std::nullopt;
  }
  if (number.empty()) return std::nullopt;
  const char prefix = number.back();
  number.pop_back();
  return Rounded(Scaled(number, prefix, absl::ascii_isupper(prefix) ? 1024 : 1000));
}

std::optional<Bytes> ParseSize(std::string_view text) {
  std::string number = absl::AsciiStrToLower(std::string(text));
  if (number.ends_with('i')) number += 'b';  // as Kubernetes writes it
  if (number.size() < 2 || !number.ends_with('b')) return ParseCount(text);
  number.pop_back();
  if (!absl::ascii_isalpha(number.back())) return ParseCount(number);
  const bool binary = number.size() > 1 && number.ends_with('i');
  if (binary) number.pop_back();
  return Rounded(Scaled(number.substr(0, number.size() - 1), number.back(), binary ? 1024 : 1000));
}

std::optional<Nanos> ParseDuration(std::string_view text) {
  absl::Duration duration;
  if (const std::optional<double> seconds = ParseReal(text)) {
    duration = absl::Seconds(*seconds);
  } else if (!absl::ParseDuration(absl::StrReplaceAll(std::string(text), {{" ", ""}, {"min", "m"}}),
                                  &duration)) {
    return std::nullopt;
  }
  if (absl::AbsDuration(duration) > absl::Nanoseconds(kMaxTime)) return std::nullopt;
  return absl::ToInt64Nanoseconds(duration);
}

std::string FormatCount(std::int64_t count) {
  std::string text = absl::StrCat(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string FormatCount(std::int64_t count, std::string_view noun) {
  return absl::StrFormat("%s %s%s", FormatCount(count), noun, count == 1 ? "" : "s");
}

ByteUnit UnitFor(double bytes) {
  ByteUnit unit{.name = "B"};
  for (const std::string_view name : {"KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (std::abs(bytes) < unit.bytes * 1024) break;
    unit = {.name = name, .bytes = unit.bytes * 1024};
  }
  return unit;
}

std::string FormatBytes(double bytes) {
  const ByteUnit unit = UnitFor(bytes);
  if (unit.bytes == 1) return absl::StrFormat("%.0f B", bytes);
  return ThreeDigits(bytes / unit.bytes, unit.name);
}

std::string FormatDuration(double nanos) {
  const double seconds = nanos / kSecond;
  if (nanos == 0) return "0 ms";
  if (std::abs(seconds) < 0.9995) return ThreeDigits(nanos / kMillisecond, "ms");
  if (std::abs(seconds) < 120) return ThreeDigits(seconds, "s");
  if (std::abs(seconds) < 7200) return ThreeDigits(seconds / 60, "min");
  return ThreeDigits(seconds / 3600, "h");
}

std::string FormatPercent(double fraction) { return absl::StrFormat("%.1f%%", fraction * 100); }

std::string ExactReal(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string ExactDuration(Nanos nanos) { return absl::FormatDuration(absl::Nanoseconds(nanos)); }

}  // namespace kvsim::internal
