#include "settings/shell/arithmetic.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/quantity.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

class Calculator {
 public:
  using Number = std::optional<std::int64_t>;

  Calculator(std::string_view text, ShellVariables& variables)
      : left_(text), variables_(variables) {}

  Number Whole() {
    const Number sum = Sum();
    return Trimmed(left_).empty() ? sum : std::nullopt;
  }

 private:
  // The next character, if it is one of `signs`; else 0.
  char TakeSign(std::string_view signs) {
    left_ = Trimmed(left_);
    if (left_.empty() || !Contains(signs, left_[0])) return 0;
    const char sign = left_[0];
    left_.remove_prefix(1);
    return sign;
  }

  static Number Apply(Number a, char sign, Number b) {
    std::int64_t result = 0;
    if (!a || !b) return std::nullopt;
    if (sign == '/' || sign == '%') {
      if (*b <= 0) return std::nullopt;
      return sign == '/' ? *a / *b : *a % *b;
    }
    const bool overflows = sign == '+'   ? __builtin_add_overflow(*a, *b, &result)
                           : sign == '-' ? __builtin_sub_overflow(*a, *b, &result)
                                         : __builtin_mul_overflow(*a, *b, &result);
    return overflows ? std::nullopt : Number(result);
  }

  Number Sum() {
    Number sum = Product();
    while (const char sign = TakeSign("+-")) sum = Apply(sum, sign, Product());
    return sum;
  }

  Number Product() {
    Number product = Factor();
    while (const char sign = TakeSign("*/%")) product = Apply(product, sign, Factor());
    return product;
  }

  Number Factor() {
    if (TakeSign("(") != 0) {
      const Number sum = Sum();
      return TakeSign(")") != 0 ? sum : std::nullopt;
    }
    const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    const std::string_view name(left_.begin(), std::ranges::find_if_not(left_, in_name));
    left_.remove_prefix(name.size());
    const Words* value = variables_.Expand(name);
    return ParseCount(value != nullptr && value->size() == 1 ? value->front() : name);
  }

  std::string_view left_;
  ShellVariables& variables_;
};

}  // namespace

std::optional<std::int64_t> ShellArithmetic(std::string_view expression,
                                            ShellVariables& variables) {
  constexpr std::size_t kLongest = 256;  // which also bounds the recursion
  if (expression.size() > kLongest) return std::nullopt;
  return Calculator(expression, variables).Whole();
}

}  // namespace kvsim::internal
