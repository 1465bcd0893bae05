#pragma once

#include <cstddef>

#include "absl/container/flat_hash_map.h"
#include "base/object_pool.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// A planner's requests by id. One that only waits need have no entry. Addresses never change.
template <typename Request>
class RequestStore {
 public:
  std::size_t size() const { return by_id_.size(); }

  Request* Find(RequestId id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }

  // If there is none, calls start(request) on an object that may have served before.
  template <typename Start>
  Request& FindOrAdd(RequestId id, Start start) {
    Request*& request = by_id_[id];
    if (request == nullptr) start(*(request = spare_.Get()));
    return *request;
  }

  void Erase(Request& request) {
    by_id_.erase(request.id);
    spare_.Put(&request);
  }

 private:
  ObjectPool<Request> spare_;
  absl::flat_hash_map<RequestId, Request*> by_id_;
};

}  // namespace kvsim::internal
