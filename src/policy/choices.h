#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "kvsim/policies.h"

namespace kvsim {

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

template <typename Table>
std::vector<std::string_view> NamesOf(const Table& table) {
  std::vector<std::string_view> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.push_back(row.name);
  return names;
}

}  // namespace kvsim
