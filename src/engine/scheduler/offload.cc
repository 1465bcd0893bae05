#include "engine/scheduler/offload.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"

namespace kvsim::internal {

Offload::Offload(const EngineConfig& config, const HoldingLimits& limits, const Pool& gpu,
                 HostTraffic& traffic)
    : tier_(HostBlocks(config), config.cache, limits, gpu),
      traffic_(traffic),
      block_bytes_(config.cache.paging.block_bytes),
      bytes_per_second_(config.host.bytes_per_second) {}

bool Offload::IsQuiet() const {
  return !needs_plans() && std::ranges::all_of(owing_, [&](const Sequence* sequence) {
    return sequence->guest->refused_at == version_;
  });
}

std::optional<Tokens> Offload::Lookup(Sequence& sequence, Tokens hit) {
  if (sequence.guest == nullptr) {
    Guest& guest = *(sequence.guest = guests_.Get());
    tier_.Begin(guest, sequence.holding.path, sequence.prompt);
    guest.loaded = guest.stored_at = 0;
    guest.may_load = true;
  }
  if (!sequence.guest->may_load) return hit;
  if (settled_ < sequence.guest->stored_at) return std::nullopt;
  return tier_.Lookup(sequence.holding.path, hit, sequence.known);
}

void Offload::BeginLoad(Sequence& sequence, Tokens hit, Tokens loaded, Nanos start) {
  Guest& guest = *sequence.guest;
  Transfer transfer = tier_.BeginLoad(guest, sequence.holding, hit);
  const Bytes bytes = transfer.blocks * block_bytes_;
  const double duration = std::ceil(static_cast<double>(bytes) * kSecond / bytes_per_second_);
  const Nanos begin = loads_.empty() ? start : std::max(start, loads_.back().end);
  if (duration > static_cast<double>(kMaxTime - begin)) {
    Fail("the simulated time passed 73 years; raise --kv-offloading-bandwidth");
  }
  guest.hit = hit;
  guest.loaded = loaded;
  guest.loaded_at = begin + std::max<Nanos>(static_cast<Nanos>(duration), 1);
  loads_.push_back({std::move(transfer), guest.loaded_at});
  traffic_.loaded_bytes += bytes;
  traffic_.load_time += guest.loaded_at - start;
}

bool Offload::EndLoads(Nanos now) {
  if (next_arrival() > now) return false;
  for (; next_arrival() <= now; loads_.pop_front()) tier_.EndLoad(loads_.front().transfer);
  ++version_;
  return true;
}

void Offload::OnAdmit(Sequence& sequence) {
  Guest& guest = *sequence.guest;
  if (std::exchange(guest.loaded, 0) == 0) tier_.Restart(guest, sequence.holding);
  guest.offered = 0;
  guest.refused_at = -1;
  owing_.push_back(&sequence);
}

void Offload::OnEnd(Sequence& sequence) {
  Guest* guest = std::exchange(sequence.guest, nullptr);
  if (guest == nullptr) return;
  if (std::erase(owing_, &sequence) == 0) guest->offered = 0;
  departed_.push_back(guest);
}

bool Offload::EndPlan(bool is_round, int open_plans) {
  const std::int64_t version = version_;
  std::erase_if(owing_, [&](Sequence* sequence) {
    if (sequence->sleep.asleep ? !is_round : sequence->planned == 0) return false;
    const Tokens tokens = std::min(sequence->computed + sequence->planned, sequence->prompt);
    return Offer(*sequence->guest, sequence->holding.shapes, tokens, open_plans) &&
           tokens == sequence->prompt;
  });
  for (Guest* guest : departed_) {
    if (guest->offered > 0) Offer(*guest, {}, guest->offered, open_plans);
  }
  for (Guest* guest : departed_) {
    tier_.End(*guest);
    guests_.Put(guest);
  }
  departed_.clear();
  return version_ != version;
}

// Returns whether the host took it.
bool Offload::Offer(Guest& guest, std::span<const TableShape> shapes, Tokens tokens,
                    int open_plans) {
  if (std::exchange(guest.offered, tokens) == tokens && guest.refused_at == version_) return false;
  std::optional<Transfer> store = tier_.BeginStore(guest, shapes, tokens);
  guest.refused_at = !store && tier_.is_refusal_firm() ? version_ : -1;
  if (!store || store->blocks == 0) return store.has_value();

  // The copy runs beside the plan after this one.
  guest.stored_at = settled_ + open_plans + 2;
  traffic_.stored_bytes += store->blocks * block_bytes_;
  traffic_.evicted_bytes = tier_.evicted() * block_bytes_;
  stores_.push_back({std::move(*store), guest.stored_at});
  ++version_;
  return true;
}

bool Offload::Settle() {
  ++settled_;
  if (stores_.empty() || stores_.front().end > settled_) return false;
  for (; !stores_.empty() && stores_.front().end <= settled_; stores_.pop_front())
    tier_.EndStore(stores_.front().transfer);
  ++version_;
  return true;
}

}  // namespace kvsim::internal
