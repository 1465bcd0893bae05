#include "study/curve/hits.h"

#include "cache/block_store.h"
#include "policy/eviction/table.h"
#include "trace/arrivals.h"

namespace kvsim::internal {

std::vector<Tokens> CurveHits(const Trace& trace, const CurveQuery& query) {
  const std::vector<RequestId> order = ArrivalOrder(trace);
  Future future(trace);
  Path path;
  std::vector<Tokens> hits;
  for (const Blocks capacity : query.capacities) {
    BlockStore store(query.block_size, MakeEviction(query.eviction, future));
    Blocks hit = 0;
    for (const RequestId id : order) {
      path.Assign(trace, id, /*reuse_outputs=*/false);
      store.pool().policy().OnStart(id);
      hit += store.Insert(path, trace.requests[id].prompt / query.block_size);
      store.Trim(capacity);
    }
    hits.push_back(hit * query.block_size);
  }
  return hits;
}

}  // namespace kvsim::internal
