// From a log's text to what its requests share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "kvsim/chat.h"
#include "trace/assemble/pending_trace.h"

namespace kvsim::internal {

// Gives the requests that have text their token ids and lengths. `place` names a request's row.
void TokenizeText(PendingTrace& pending, const Tokenizer& tokenizer,
                  const std::function<std::string(RequestId)>& place);

// Finds the prefix breaks and, unless the text is tokenised, the chains. Returns false, with only a
// remark added, if the text is too little of the prompts to go by. REQUIRES: arrivals are set.
bool ShareByText(PendingTrace& pending, const BuildOptions& options, const TextOptions& text);

}  // namespace kvsim::internal
