#include <cmath>

#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/check.h"

namespace kvsim {

using namespace internal;

Tolerance Tolerance::Parse(std::string_view text) {
  Tolerance tolerance{.text = std::string(text)};
  const std::string plain =
      absl::StrReplaceAll(tolerance.text, {{" ", ""}, {"±", ""}, {"+-", ""}, {"+/-", ""}});
  std::string_view number = plain;
  tolerance.limits_fall = !number.starts_with('+');
  tolerance.limits_rise = !number.starts_with('-');
  if (tolerance.limits_fall != tolerance.limits_rise) number.remove_prefix(1);
  tolerance.relative = number.ends_with('%');
  if (tolerance.relative) number.remove_suffix(1);
  tolerance.amount = ParseReal(number).value_or(-1);
  if (tolerance.amount < 0) {
    Fail(
        "\"%.200s\" is not a tolerance; write the drift allowed, as in \"+5%%\", \"-2%%\", "
        "\"+-1%%\" or \"+3\"",
        text);
  }
  return tolerance;
}

double Tolerance::Slack(double stored) const {
  return relative ? std::abs(stored) * amount / 100 : amount;
}

bool Tolerance::Accepts(double stored, double actual) const {
  const bool limited = actual > stored ? limits_rise : limits_fall;
  return !limited || std::abs(actual - stored) <= Slack(stored);
}

}  // namespace kvsim
