#include "policy/queue/table.h"

#include "base/names.h"
#include "policy/choices.h"

namespace kvsim {

using namespace internal;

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
     .groups_by_hit = true},
};

}  // namespace

const QueueOrder& internal::QueueOrderOf(const EngineConfig& config) {
  const QueueOrder& order = Choose(kQueueOrders, "scheduling-policy", config.scheduler.queue_order);
  return config.cache.prefix_caching ? order : Unarranged(order);
}

const QueueOrder& internal::Unarranged(const QueueOrder& order) {
  return order.arrange != nullptr ? kQueueOrders[0] : order;
}

std::vector<std::string> QueueOrderNames() { return NamesIn(kQueueOrders); }

}  // namespace kvsim
