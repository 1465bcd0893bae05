#include <algorithm>
#include <cstdint>
#include <tuple>

#include "absl/container/inlined_vector.h"
#include "policy/queue/table.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kUsualBranches = 16;
using Branches = absl::InlinedVector<std::span<QueueEntry>, kUsualBranches>;

// A entry below one node of the prefix tree.
struct Descendant {
  QueueEntry entry;
  ChainId branch;           // kNoChain if its hit ends at the node
  std::size_t place;        // in the line
  std::int64_t weight = 0;  // of its whole branch
  std::size_t lead = 0;     // the place of its branch's first
};

// Orders the requests below one node by branch, and adds those branches to `branches`. The requests
// whose hits end at the node itself go last.
void ArrangeNode(std::span<QueueEntry> line, Branches& branches) {
  Tokens depth = kNever;
  for (const QueueEntry& entry : line) {
    depth = std::min<TokenCount>({depth, entry.hit, entry.path->CommonTokens(*line[0].path)});
  }
  absl::InlinedVector<Descendant, kUsualBranches> below;
  for (const QueueEntry& entry : line) {
    const ChainId branch = entry.hit > depth ? entry.path->ChainAt(depth) : kNoChain;
    below.push_back({entry, branch, below.size()});
  }
  const auto for_each_branch = [&](auto visit) {
    for (auto* first = below.begin(); first != below.end();) {
      auto* last = std::find_if(first, below.end(),
                                [&](const Descendant& d) { return d.branch != first->branch; });
      if (first->branch != kNoChain) visit(std::span(first, last));
      first = last;
    }
  };

  std::ranges::sort(below, {}, [](const Descendant& d) { return std::pair(d.branch, d.place); });
  for_each_branch([](std::span<Descendant> branch) {
    std::int64_t weight = 0;
    for (const Descendant& descendant : branch) weight += descendant.entry.requests;
    for (Descendant& descendant : branch) {
      descendant.weight = weight;
      descendant.lead = branch[0].place;
    }
  });
  std::ranges::sort(below, {},
                    [](const Descendant& d) { return std::tuple(-d.weight, d.lead, d.place); });
  std::ranges::transform(below, line.begin(), &Descendant::entry);
  for_each_branch([&](std::span<Descendant> branch) {
    if (branch.size() > 1)
      branches.push_back(line.subspan(branch.data() - below.data(), branch.size()));
  });
}

}  // namespace

void ArrangeByTreeWeight(std::span<QueueEntry> line) {
  Branches branches = {line};
  while (!branches.empty()) {
    const std::span<QueueEntry> branch = branches.back();
    branches.pop_back();
    ArrangeNode(branch, branches);
  }
}

}  // namespace kvsim::internal
