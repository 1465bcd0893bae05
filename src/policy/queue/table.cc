#include "policy/queue/table.h"

#include <limits>

#include "policy/choices.h"

namespace kvsim {
namespace {

constexpr QueueOrder kQueueOrders[] = {
    {.name = "fcfs", .help = "first come, first served"},
    {.name = "priority",
     .help = "the lowest priority value, then the earliest arrival",
     .rank = [](const RequestView& request) { return request.priority; },
     .by_arrival = true},
    {.name = "lpm",
     .help = "the longest cached prefix, while no more than 128 wait",
     .arrange = ArrangeByLongestPrefix,
     .longest_arranged = 128},
    {.name = "lof",
     .help = "the largest output cap",
     .rank =
         [](const RequestView& request) { return -static_cast<std::int32_t>(request.max_tokens); }},
    {.name = "dfs-weight",
     .help = "depth first through the prefix tree, the branch with most requests first",
     .arrange = ArrangeByTreeWeight,
     .longest_arranged = std::numeric_limits<std::size_t>::max()},
};

}  // namespace

const QueueOrder& QueueOrderNamed(const std::string& name) {
  return Choose(kQueueOrders, "scheduling-policy", name);
}

std::vector<PolicyName> QueueOrderNames() { return NamesOf(kQueueOrders); }

}  // namespace kvsim
