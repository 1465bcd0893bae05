#pragma once

#include "absl/strings/str_format.h"
#include "kvsim/error.h"

namespace kvsim::internal {

// Throws an Error with a printf-style message.
template <typename... Args>
[[noreturn, gnu::cold]] void Fail(const absl::FormatSpec<Args...>& format, const Args&... args) {
  throw Error(absl::StrFormat(format, args...));
}

}  // namespace kvsim::internal
