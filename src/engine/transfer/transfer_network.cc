#include "engine/transfer/transfer_network.h"

#include <algorithm>
#include <cassert>

namespace kvsim::internal {

SimTime TransferNetwork::Pull(RequestId id, int receiver, ByteCount bytes, SimTime ready) {
  const SimTime end = Send(id, receiver, bytes, ready);
  endpoints_[receiver].Add({id, end});
  return end;
}

SimTime TransferNetwork::Send(RequestId id, int receiver, ByteCount bytes, SimTime ready) {
  assert(IsOffered(id));
  const int sender = senders_[id];
  senders_.Erase(id);
  Endpoint& from = endpoints_[sender];
  Endpoint& to = endpoints_[receiver];
  const SimTime end = to.link.Send(bytes, std::max(ready, from.link.free_at()));
  from.link.OccupyUntil(end);
  from.Add({id, end});
  wake_(sender, end);
  return end;
}

RequestId TransferNetwork::PopEnded(int rank) {
  std::deque<Transfer>& transfers = endpoints_[rank].transfers;
  const RequestId id = transfers.front().id;
  transfers.pop_front();
  endpoints_[rank].next_end = transfers.empty() ? SimTime(kNever) : transfers.front().end;
  return id;
}

}  // namespace kvsim::internal
