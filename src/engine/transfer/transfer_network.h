#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "base/id_map.h"
#include "engine/transfer/link.h"

namespace kvsim::internal {

// Carries prompts from prefill ranks to decode ranks. Each rank has one link, and a transfer takes
// both its sender's and its receiver's. So each rank's transfers end in the order asked.
class TransferNetwork {
 public:
  // wake(rank, time) is called for a sender whose transfer will end at `time`.
  TransferNetwork(int ranks, double bytes_per_second, std::function<void(int, SimTime)> wake)
      : endpoints_(ranks, {Link(bytes_per_second, "kv-transfer-bandwidth")}),
        wake_(std::move(wake)) {}

  // A prefill rank holds the request's blocks until they have been pulled.
  void Offer(RequestId id, int sender) { senders_[id] = sender; }
  bool IsOffered(RequestId id) const { return senders_.Find(id) != nullptr; }
  // Returns when the transfer ends, which both ranks hear of. REQUIRES: IsOffered(id).
  SimTime Pull(RequestId id, int receiver, ByteCount bytes, SimTime ready);
  // Lets the sender go without a transfer, when its turn comes. REQUIRES: IsOffered(id).
  void Decline(RequestId id, int receiver, SimTime ready) { Send(id, receiver, 0, ready); }

  // When the rank's next transfer ends; kNever if it has none.
  SimTime next_end(int rank) const { return endpoints_[rank].next_end; }
  // Forgets that transfer, and returns its request.
  RequestId PopEnded(int rank);

 private:
  struct Transfer {
    RequestId id;
    SimTime end;
  };
  struct Endpoint {
    void Add(Transfer transfer) {
      if (transfers.empty()) next_end = transfer.end;
      transfers.push_back(transfer);
    }

    Link link;
    SimTime next_end = kNever;
    std::deque<Transfer> transfers;  // that the rank has yet to hear of
  };

  SimTime Send(RequestId id, int receiver, ByteCount bytes, SimTime ready);

  std::vector<Endpoint> endpoints_;
  IdMap<int> senders_;
  std::function<void(int, SimTime)> wake_;
};

}  // namespace kvsim::internal
