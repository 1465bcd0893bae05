// Tables whose rows have a `name`.
#pragma once

#include <iterator>
#include <string>
#include <vector>

namespace kvsim::internal {

template <typename Table>
std::vector<std::string> NamesIn(const Table& table) {
  std::vector<std::string> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.name);
  return names;
}

}  // namespace kvsim::internal
