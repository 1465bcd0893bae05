#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "kvsim/json.h"

namespace kvsim::internal {

template <typename T>
Json ValueOrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace kvsim::internal
