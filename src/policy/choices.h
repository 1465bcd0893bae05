#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "kvsim/policies.h"

namespace kvsim::internal {

// The row of `table` with this name. Throws Error, describing each row, if there is none.
template <typename Table>
const auto& Choose(const Table& table, std::string_view flag, const std::string& name) {
  for (const auto& row : table) {
    if (row.name == name) return row;
  }
  std::string choices;
  for (const auto& row : table) {
    absl::StrAppendFormat(&choices, "\n  %-22s  %s", std::string(row.name), std::string(row.help));
  }
  Fail("--%s: unknown policy \"%s\"; choose one of:%s", std::string(flag), name, choices);
}

}  // namespace kvsim::internal
