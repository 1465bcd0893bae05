#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "policy/queue/table.h"

namespace kvsim {
namespace {

// Orders the requests below one node of the prefix tree by branch, and adds those branches to
// `branches`. The requests whose hits end at the node itself go last.
void ArrangeNode(std::span<Prospect> line, std::vector<std::span<Prospect>>& branches) {
  Tokens depth = kNever;
  for (const Prospect& prospect : line) {
    depth = std::min({depth, prospect.hit, prospect.path->CommonTokens(*line[0].path)});
  }
  const auto deeper_end = std::stable_partition(
      line.begin(), line.end(), [&](const Prospect& prospect) { return prospect.hit > depth; });

  std::vector<std::vector<Prospect>> children;
  absl::flat_hash_map<ChainId, std::size_t> child_of_chain;
  for (auto prospect = line.begin(); prospect != deeper_end; ++prospect) {
    const auto [child, is_new] =
        child_of_chain.try_emplace(prospect->path->ChainAt(depth), children.size());
    if (is_new) children.emplace_back();
    children[child->second].push_back(*prospect);
  }
  std::stable_sort(children.begin(), children.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
  for (const std::vector<Prospect>& child : children) {
    std::copy(child.begin(), child.end(), line.begin());
    if (child.size() > 1) branches.push_back(line.first(child.size()));
    line = line.subspan(child.size());
  }
}

}  // namespace

void ArrangeByTreeWeight(std::span<Prospect> line) {
  std::vector<std::span<Prospect>> branches = {line};
  while (!branches.empty()) {
    const std::span<Prospect> branch = branches.back();
    branches.pop_back();
    ArrangeNode(branch, branches);
  }
}

}  // namespace kvsim
