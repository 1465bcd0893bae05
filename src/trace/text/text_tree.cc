#include "trace/text/text_tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace kvsim::internal {
namespace {

// Rows with a common prefix stand together in this order.
std::vector<std::int32_t> RowsByText(const TextLog& log) {
  std::vector<std::int32_t> order(log.rows().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&log](std::int32_t first, std::int32_t second) {
    const std::span<const PieceId> a = log.PiecesOf(log.rows()[first]);
    const std::span<const PieceId> b = log.PiecesOf(log.rows()[second]);
    const auto [x, y] = std::ranges::mismatch(a, b);
    if (x == a.end() || y == b.end()) return y != b.end();
    return std::pair(log.table()[*x].kind, log.table()[*x].text()) <
           std::pair(log.table()[*y].kind, log.table()[*y].text());
  });
  return order;
}

// A normal belief about a place in tokens, in a form in which beliefs add.
struct PlaceBelief {
  void Add(double place, double variance) {
    precision += 1 / variance;
    weighted += place / variance;
  }
  double mean() const { return weighted / precision; }

  double precision = 0;
  double weighted = 0;
};

}  // namespace

TextTree::TextTree(const TextLog& log, const TokenScale& scale, const Trace& trace) : log_(log) {
  Grow(scale);
  SortNodes();
  PlaceTokens(PinCounts(trace));
}

// Each row leaves the path of the one before it in the order of their text.
void TextTree::Grow(const TokenScale& scale) {
  nodes_.emplace_back();
  ends_.resize(log_.rows().size());
  RowRuler ruler(log_, scale);
  std::vector<NodeId> path = {0};
  const auto node_at = [&](std::int64_t bytes) {
    auto place =
        std::ranges::lower_bound(path, bytes, {}, [&](NodeId id) { return nodes_[id].bytes; });
    if (place != path.end() && nodes_[*place].bytes == bytes) return place;
    const auto fresh = static_cast<NodeId>(nodes_.size());
    nodes_.push_back({.parent = place[-1], .bytes = bytes, .estimate = ruler.TokensAt(bytes)});
    if (place != path.end()) nodes_[*place].parent = fresh;
    return path.insert(place, fresh);
  };
  std::span<const PieceId> before;
  for (const std::int32_t row : RowsByText(log_)) {
    const TextRow& text = log_.rows()[row];
    const std::span<const PieceId> own = log_.PiecesOf(text);
    ruler.Measure(text);
    const auto [mine, theirs] = std::ranges::mismatch(own, before);
    std::int64_t common = ruler.StartOf(mine - own.begin());
    if (mine != own.end() && theirs != before.end()) {
      common += static_cast<std::int64_t>(CommonStart(log_.table()[*mine], log_.table()[*theirs]));
    }
    const auto fork = node_at(common);
    path.erase(fork + 1, path.end());
    ends_[row].prompt = *node_at(ruler.end() - text.reply_bytes);
    ends_[row].reply = *node_at(ruler.end());
    before = own;
  }
}

void TextTree::SortNodes() {
  std::vector<NodeId> order(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [this](NodeId id) { return nodes_[id].bytes; });
  std::vector<NodeId> places(nodes_.size());
  std::vector<Node> sorted;
  sorted.reserve(nodes_.size());
  for (const NodeId id : order) {
    places[id] = static_cast<NodeId>(sorted.size());
    Node& node = sorted.emplace_back(nodes_[id]);
    if (node.parent >= 0) node.parent = places[node.parent];
  }
  nodes_ = std::move(sorted);
  for (Ends& ends : ends_) ends = {places[ends.prompt], places[ends.reply]};
}

std::vector<Tokens> TextTree::PinCounts(const Trace& trace) {
  const auto least_counts = [this] {
    std::vector<Tokens> least(nodes_.size(), kMaxTokens);
    for (auto id = static_cast<NodeId>(nodes_.size()) - 1; id > 0; --id) {
      least[id] = std::min(least[id], nodes_[id].counted);
      least[nodes_[id].parent] = std::min(least[nodes_[id].parent], least[id]);
    }
    return least;
  };
  const auto pin = [this](NodeId id, Tokens count) {
    nodes_[id].counted = std::min(nodes_[id].counted, count);
  };
  const std::vector<TextRow>& rows = log_.rows();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].has_prompt_count)
      pin(ends_[row].prompt, trace.requests[rows[row].request].prompt);
  }
  const std::vector<Tokens> least_prompts = least_counts();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (!rows[row].has_prompt_count || !rows[row].has_output_count) continue;
    const Request& request = trace.requests[rows[row].request];
    // If a prompt that repeats the reply has no room for the output, more was generated than shows.
    if (request.prompt + request.output > least_prompts[ends_[row].reply]) {
      ends_[row].reply = ends_[row].prompt;
    } else {
      pin(ends_[row].reply, request.prompt + request.output);
    }
  }
  return least_counts();
}

// A fork is placed by the text from its parent to it, and by the text from it to each count below.
// Each of those is trusted less the longer it is. This is a Kalman smoother on a tree.
void TextTree::PlaceTokens(const std::vector<Tokens>& ceilings) {
  const auto step_to = [this](const Node& node) {
    constexpr double kUnseenPreamble = 20;  // that a template may add, such as a system prompt
    const Node& parent = nodes_[node.parent];
    const double length = std::max(0.0, node.estimate - parent.estimate);
    const double error = 0.1 * length + (parent.parent <= 0 ? kUnseenPreamble : 0);
    return std::pair(length, 0.1 + 0.3 * length + error * error);
  };
  std::vector<PlaceBelief> from_below(nodes_.size());
  for (auto id = static_cast<NodeId>(nodes_.size()) - 1; id > 0; --id) {
    const Node& node = nodes_[id];
    const auto [length, variance] = step_to(node);
    if (node.counted != kNever) {
      from_below[node.parent].Add(static_cast<double>(node.counted) - length, variance);
    } else if (const PlaceBelief& own = from_below[id]; own.precision > 0) {
      from_below[node.parent].Add(own.mean() - length, variance + 1 / own.precision);
    }
  }
  for (NodeId id = 1; id < std::ssize(nodes_); ++id) {
    Node& node = nodes_[id];
    const Tokens above = nodes_[node.parent].tokens;
    const auto [length, variance] = step_to(node);
    from_below[id].Add(static_cast<double>(above) + length, variance);
    const Tokens place =
        node.counted != kNever ? node.counted : std::llround(from_below[id].mean());
    node.tokens = std::min(std::max(place, above), ceilings[id]);
  }
}

std::vector<TextMatch> TextTree::Matches(const Trace& trace, bool reuse_outputs) const {
  const std::vector<TextRow>& rows = log_.rows();
  std::vector<TextMatch> matches(rows.size());
  for (std::int32_t row = 0; row < std::ssize(rows); ++row) matches[row].row = row;
  std::ranges::stable_sort(matches, {}, [&](const TextMatch& match) {
    return trace.requests[rows[match.row].request].arrival;
  });
  std::vector<std::int32_t> first_through(nodes_.size(), -1);
  std::vector<std::int32_t> last_ended(nodes_.size(), -1);
  for (TextMatch& match : matches) {
    const Ends ends = ends_[match.row];
    NodeId seen = ends.prompt;
    while (seen > 0 && first_through[seen] < 0) seen = nodes_[seen].parent;
    match.bytes = nodes_[seen].bytes;
    match.tokens = nodes_[seen].tokens;
    match.source = first_through[seen];
    if (seen != ends.prompt) match.continued = std::exchange(last_ended[seen], -1);
    if (rows[match.row].reply_bytes == 0) last_ended[ends.prompt] = match.row;
    for (NodeId id = reuse_outputs ? ends.reply : ends.prompt; id > 0 && first_through[id] < 0;
         id = nodes_[id].parent) {
      first_through[id] = match.row;
    }
  }
  return matches;
}

// A node's chain is the text from its parent to it.
void TextTree::AddChainsTo(Trace& trace) const {
  const auto chain_of = [first = static_cast<ChainId>(trace.chains.size())](NodeId id) {
    return id == 0 ? kNoChain : first + id - 1;
  };
  for (const Node& node : std::span(nodes_).subspan(1)) {
    trace.chains.push_back({.parent = chain_of(node.parent),
                            .start = static_cast<std::int32_t>(nodes_[node.parent].tokens)});
  }
  for (std::size_t row = 0; row < ends_.size(); ++row) {
    const TextRow& text = log_.rows()[row];
    Request& request = trace.requests[text.request];
    const auto prompt = static_cast<std::int32_t>(nodes_[ends_[row].prompt].tokens);
    const auto whole = static_cast<std::int32_t>(nodes_[ends_[row].reply].tokens);
    if (!text.has_prompt_count) request.prompt = std::max(1, prompt);
    if (!text.has_output_count) request.output = std::max(1, whole - prompt);
    // A count above that of the same text elsewhere is of tokens that the log does not show.
    const bool has_own_tokens = prompt < request.prompt;
    request.chain = chain_of(has_own_tokens ? ends_[row].prompt : ends_[row].reply);
    request.chain_tokens = has_own_tokens ? prompt : std::min(whole, prompt + request.output);
  }
}

}  // namespace kvsim::internal
