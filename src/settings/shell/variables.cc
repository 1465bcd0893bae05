#include "settings/shell/variables.h"

#include "absl/strings/numbers.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"

namespace kvsim::internal {

const Words* ShellVariables::Expand(std::string_view name) {
  const Words* value = Peek(name);
  if (value != nullptr) used_.emplace(value == &argument_ ? "@" : name);
  return value;
}

const Words* ShellVariables::Peek(std::string_view name) {
  constexpr Bytes kMostExpanded = Bytes{4} << 20;
  const Words* value = nullptr;
  if (std::size_t number = 0; absl::SimpleAtoi(ToAbsl(name), &number)) {
    if (number == 0 || number > arguments().size()) return nullptr;
    value = &(argument_ = {arguments()[number - 1]});
  } else if (const auto found = values_.find(name); found != values_.end()) {
    value = &found->second;
  } else {
    return nullptr;
  }
  for (const std::string& word : *value) expanded_ += 8 + std::ssize(word);
  if (expanded_ > kMostExpanded)
    Fail("its variables expand to over %s", FormatBytes(kMostExpanded));
  return value;
}

void ShellVariables::BeginCall(Words arguments) {
  hidden_.emplace_back();
  MakeLocal("@");
  SetArguments(std::move(arguments));
}

void ShellVariables::EndCall() {
  for (auto& [name, value] : hidden_.back()) {
    Unset(name);
    if (value) Set(name, std::move(*value));
  }
  hidden_.pop_back();
}

void ShellVariables::MakeLocal(const std::string& name) {
  if (hidden_.empty() || hidden_.back().contains(name)) return;
  auto outer = values_.extract(name);
  hidden_.back()[name] = outer ? std::optional(std::move(outer.mapped())) : std::nullopt;
}

}  // namespace kvsim::internal
