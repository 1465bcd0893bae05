#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "kvsim/policies.h"

namespace kvsim {

// The row of `table` with this name. Throws Error, listing the names, if there is none.
template <typename Table>
const auto& Choose(const Table& table, std::string_view flag, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& row : table) {
    if (row.name == name) return row;
    names.emplace_back(row.name);
  }
  Fail("--%s: unknown policy \"%s\"; choose one of %s", std::string(flag), name,
       absl::StrJoin(names, ", "));
}

template <typename Table>
std::vector<PolicyName> NamesOf(const Table& table) {
  std::vector<PolicyName> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.push_back({row.name, row.help});
  return names;
}

}  // namespace kvsim
