#pragma once

#include <functional>
#include <string_view>

#include "kvsim/trace.h"

namespace kvsim {

// Writes Mooncake JSONL that reads back as the same requests, sharing and dependencies. Ids are
// numbered afresh, so nothing of the source's text, token ids, hashes or labels is left.
void WriteTrace(const Trace& trace, const std::function<void(std::string_view)>& write);

}  // namespace kvsim
