#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "cache/host_tier.h"
#include "cache/kv_cache.h"
#include "cache/recycler.h"
#include "engine/scheduler/sequence.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// A request's dealings with the host tier.
struct Guest : HostUse {
  // While it holds GPU blocks for a load, and does not run yet: its GPU hit, and where the load
  // ends.
  Tokens hit = 0;
  Tokens loaded = 0;
  Nanos loaded_at = 0;
  bool may_load = true;

  Tokens offered = 0;            // its last offer ended here
  std::int64_t refused_at = -1;  // the tier's version, if that offer cannot fit in it
  std::int64_t stored_at = 0;    // the count of settled plans at which its stores have all ended
};

// One replica's copies to and from its host tier: when they begin and end (docs/host-tier.md).
class Offload {
 public:
  Offload(const EngineConfig& config, const HoldingLimits& limits, const Pool& gpu,
          HostTraffic& traffic);

  HostTier& tier() { return tier_; }
  Bytes resident_bytes() const { return tier_.resident() * block_bytes_; }
  // When the next load ends; kNever if there is none.
  Nanos next_arrival() const { return loads_.empty() ? kNever : loads_.front().end; }
  // Whether it has work that takes further plans, even empty ones.
  bool needs_plans() const { return !stores_.empty() || !departed_.empty(); }
  // Whether a step in which requests only decode would change nothing here.
  bool IsQuiet() const;

  // As HostTier::Lookup. A request also waits for its own stores.
  std::optional<Tokens> Lookup(Sequence& sequence, Tokens hit);
  // REQUIRES: the request holds the GPU blocks for `loaded` tokens.
  void BeginLoad(Sequence& sequence, Tokens hit, Tokens loaded, Nanos start);
  void OnAdmit(Sequence& sequence);
  void OnPreempt(Sequence& sequence) { std::erase(owing_, &sequence); }
  void OnEnd(Sequence& sequence);

  // Each of these returns whether a look-up could now give another answer.
  bool EndLoads(Nanos now);
  // Makes the offers of a plan that has `open_plans` ahead of it.
  bool EndPlan(bool is_round, int open_plans);
  bool Settle();

 private:
  struct Copy {
    Transfer transfer;
    std::int64_t end;  // of a load, a time; of a store, a count of settled plans
  };

  bool Offer(Guest& guest, std::span<const TableShape> shapes, Tokens tokens, int open_plans);

  HostTier tier_;
  HostTraffic& traffic_;
  const Bytes block_bytes_;
  const double bytes_per_second_;

  Recycler<Guest> guests_;
  std::vector<Sequence*> owing_;  // running, with prompt blocks yet to store; in order of admission
  std::vector<Guest*> departed_;  // since the last plan
  std::deque<Copy> loads_;
  std::deque<Copy> stores_;
  std::int64_t settled_ = 0;
  std::int64_t version_ = 0;  // counts the changes after which a refused offer might fit
};

}  // namespace kvsim::internal
