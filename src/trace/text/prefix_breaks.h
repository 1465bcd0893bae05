// Finds where prompts break a prefix that goes on alike, and what each break costs.
#pragma once

#include <span>

#include "kvsim/trace.h"
#include "trace/text/text_log.h"
#include "trace/text/text_tree.h"
#include "trace/text/token_scale.h"

namespace kvsim::internal {

struct BreakOptions {
  bool reuse_outputs = true;
  bool show_text = false;
};

// Lines each prompt up with the earlier rows that are most like it. A break is charged the tokens
// that are alike from it to the next break, and that are not hit as things are. Fills in
// trace.log.breaks and trace.log.break_places.
void FindPrefixBreaks(const TextLog& log, const TokenScale& scale,
                      std::span<const TextMatch> matches, BreakOptions options, Trace& trace);

}  // namespace kvsim::internal
