// The prefix tree of a log's text. Its shape is exact to the byte. Its places in tokens are the
// logged counts where a prompt or a reply ends, and are estimated between those.
#pragma once

#include <cstdint>
#include <vector>

#include "kvsim/trace.h"
#include "trace/text/text_log.h"
#include "trace/text/token_scale.h"

namespace kvsim::internal {

// What a row's prompt has in common with the rows before it. Rows are places in TextLog::rows().
struct TextMatch {
  std::int32_t row = 0;
  std::int64_t bytes = 0;
  Tokens tokens = 0;
  std::int32_t source = -1;     // the first row to have those bytes
  std::int32_t continued = -1;  // a row whose whole prompt they are, if its reply is not logged
};

class TextTree {
 public:
  TextTree(const TextLog& log, const TokenScale& scale, const Trace& trace);

  // For each row, in order of arrival.
  std::vector<TextMatch> Matches(const Trace& trace, bool reuse_outputs) const;
  // Gives the rows' requests their paths, and the lengths that the log lacks.
  void AddChainsTo(Trace& trace) const;

 private:
  using NodeId = std::int32_t;
  struct Node {
    NodeId parent = -1;
    std::int64_t bytes = 0;  // from the start
    double estimate = 0;     // of its tokens, from the text alone
    Tokens counted = kNever;
    Tokens tokens = 0;
  };
  struct Ends {
    NodeId prompt = 0;
    NodeId reply = 0;
  };

  void Grow(const TokenScale& scale);
  void SortNodes();
  // Returns, for each node, the least count at or below it.
  std::vector<Tokens> PinCounts(const Trace& trace);
  void PlaceTokens(const std::vector<Tokens>& ceilings);

  const TextLog& log_;
  std::vector<Node> nodes_;  // a parent comes before its children; the first is the empty text
  std::vector<Ends> ends_;   // by row
};

}  // namespace kvsim::internal
