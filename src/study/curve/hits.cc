#include "study/curve/hits.h"

#include "cache/block_store.h"
#include "policy/eviction/table.h"
#include "trace/arrivals.h"

namespace kvsim::internal {

Tokens PoolHits(const Trace& trace, Tokens block_size, const std::string& eviction,
                Blocks capacity) {
  Future future(trace);
  BlockStore store(block_size, MakeEviction(eviction, future));
  Path path;
  Blocks hit = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    path.Assign(trace, id, /*reuse_outputs=*/false);
    store.pool().policy().OnStart(id);
    hit += store.Insert(path, trace.requests[id].prompt / block_size);
    store.Trim(capacity);
  }
  return hit * block_size;
}

}  // namespace kvsim::internal
