#include "engine/planner/sglang/queue_orders.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace kvsim::internal {
namespace {

// Of the requests that have no longer a hit and share this many tokens, the first leads.
constexpr TokenCount kInBatchPrefix = 32;
constexpr TokenCount kLongPrefix = 4096;

void MarkFollowers(std::span<Waiter> line) {
  absl::flat_hash_set<TokenKey> led;
  for (Waiter& waiter : line) {
    const SglangRequest& request = *waiter.request;
    waiter.follows = request.last_hit <= kInBatchPrefix && request.num_tokens >= kInBatchPrefix &&
                     !led.insert(request.path.KeyAt(kInBatchPrefix - 1)).second;
  }
}

template <typename Key>
void SortLine(std::span<Waiter> line, Key key) {
  if (!std::ranges::is_sorted(line, {}, key)) std::ranges::stable_sort(line, {}, key);
}

TokenCount CommonTokens(const Waiter& a, const Waiter& b) {
  const TokenCount shorter = std::min(a.request->num_tokens, b.request->num_tokens);
  if (a.request->path.is_refused() || b.request->path.is_refused()) return 0;
  return std::min<TokenCount>(a.request->path.path().CommonTokens(b.request->path.path()), shorter);
}

// The tokens that the requests have, counting shared ones once.
TokenCount Footprint(std::span<const Waiter> line) {
  TokenCount tokens;
  for (std::size_t i = 0; i < line.size(); ++i) {
    TokenCount shared;
    for (const Waiter& earlier : line.first(i)) {
      shared = std::max(shared, CommonTokens(earlier, line[i]));
    }
    tokens += line[i].request->num_tokens - shared;
  }
  return tokens;
}

}  // namespace

void OrderByLongestPrefix(std::span<Waiter> line, TokenCount /*prefilled*/) {
  MarkFollowers(line);
  SortLine(line, [](const Waiter& waiter) {
    const bool is_unranked = waiter.follows && !waiter.request->has_priority;
    return std::tuple(waiter.request->urgency, waiter.follows,
                      is_unranked ? 0 : -waiter.hit.value());
  });
}

// Depth first, the heaviest branch first, and a node's own requests after its children's.
void OrderByTreeWeight(std::span<Waiter> line, TokenCount /*prefilled*/) {
  if (line.size() < 2) return;  // and spare a walk up a long session's path
  struct Branch {
    const RadixNode* node = nullptr;
    std::size_t parent = 0;
    std::size_t own = 0;
    std::size_t weight = 0;
    std::size_t next_place = 0;
  };
  std::vector<Branch> branches;
  absl::flat_hash_map<const RadixNode*, std::size_t> index_of;
  const auto find = [&](const RadixNode* node) {
    const auto [found, is_new] = index_of.try_emplace(node, branches.size());
    if (is_new) branches.push_back({.node = node});
    return found->second;
  };
  std::vector<std::size_t> branch_of;
  branch_of.reserve(line.size());
  for (const Waiter& waiter : line) {
    const bool repeats = !branch_of.empty() && branches[branch_of.back()].node == waiter.hit_node;
    branch_of.push_back(repeats ? branch_of.back() : find(waiter.hit_node));
    ++branches[branch_of.back()].own;
  }
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    if (branches[i].node->is_root()) continue;
    const std::size_t parent = find(branches[i].node->parent);
    branches[i].parent = parent;
    order.push_back(i);
  }

  for (Branch& branch : branches) branch.weight = branch.own;
  std::ranges::sort(order, {}, [&](std::size_t i) { return -branches[i].node->begin; });
  for (const std::size_t i : order) branches[branches[i].parent].weight += branches[i].weight;
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const Branch& branch = branches[i];
    return std::tuple(branch.node->begin, line.size() - branch.weight, branch.node->sibling_order);
  });
  for (const std::size_t i : order) {
    std::size_t& place = branches[branches[i].parent].next_place;
    branches[i].next_place = std::exchange(place, place + branches[i].weight);
  }
  const std::vector<Waiter> before(line.begin(), line.end());
  for (std::size_t i = 0; i < before.size(); ++i) {
    line[branches[branch_of[i]].next_place++] = before[i];
  }
}

// The most tokens waited for each token to compute.
void OrderByResponseRatio(std::span<Waiter> line, TokenCount prefilled) {
  MarkFollowers(line);
  SortLine(line, [prefilled](const Waiter& waiter) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const auto uncached = static_cast<double>(waiter.request->prompt - waiter.hit);
    const auto waited = static_cast<double>(prefilled - waiter.prefilled_before);
    const double ratio = uncached > 0 ? waited / uncached : kInfinity;
    return std::pair(waiter.follows ? kInfinity : -ratio, waiter.id);
  });
}

void OrderByShortestPrefill(std::span<Waiter> line, TokenCount /*prefilled*/) {
  SortLine(line, [](const Waiter& waiter) {
    return std::pair(waiter.request->urgency, waiter.prefill_work());
  });
  MarkFollowers(line);
  SortLine(line, [](const Waiter& waiter) {
    return std::tuple(waiter.request->urgency, waiter.follows, waiter.prefill_work(),
                      waiter.joined);
  });
}

// A prefix is threatened if it and all that comes between two of its uses pass the pool.
bool ThreatensSharedPrefixes(std::span<const Waiter> line, TokenCount capacity) {
  absl::flat_hash_map<TokenKey, std::size_t> last_use;
  TokenCount at_risk;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const SglangRequest& request = *line[i].request;
    if (request.num_tokens < kLongPrefix) continue;
    const auto [use, is_first] = last_use.try_emplace(request.path.KeyAt(kLongPrefix - 1), i);
    if (is_first) continue;
    const std::size_t before = std::exchange(use->second, i);
    const std::span<const Waiter> between = line.subspan(before + 1, i - before - 1);
    const TokenCount prefix = CommonTokens(line[before], line[i]);
    TokenCount kept;
    for (const Waiter& other : between) kept = std::max(kept, CommonTokens(line[before], other));
    if (Footprint(between) + prefix - std::min(kept, prefix) > capacity) at_risk += prefix;
  }
  return 2 * at_risk >= 3 * capacity;
}

}  // namespace kvsim::internal
