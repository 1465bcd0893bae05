#include "kvsim/outcome.h"

#include <array>
#include <cstddef>

namespace kvsim {

std::string_view Name(Status status) {
  static constexpr std::array kNames = {"finished", "truncated", "rejected", "timed_out"};
  return kNames[static_cast<std::size_t>(status)];
}

std::string_view Name(Reason reason) {
  static constexpr std::array kNames = {"",           "max_model_len", "pool",
                                        "max_tokens", "policy",        "timeout"};
  return kNames[static_cast<std::size_t>(reason)];
}

}  // namespace kvsim
