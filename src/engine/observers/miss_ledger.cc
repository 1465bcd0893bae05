#include "engine/observers/miss_ledger.h"

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace kvsim::internal {

void MissLedger::OnAdmit(const Admission& admission) {
  const RequestId id = admission.request.id;
  const Request& request = trace_.requests[id];
  const TokenCount prompt = request.prompt;
  // Under disaggregation it is a later admission, on a decode rank, that brings the output.
  const bool may_bring_output = config_.prefill && request.chain_tokens > prompt;
  if (!admission.is_first && !may_bring_output) return;
  path_.Assign(trace_, id, config_.clients.reuse_outputs);

  // The last output token is never fed back, so no cache ever has it.
  const TokenCount has = std::max(prompt, admission.request.final_length - 1);
  if (!admission.is_first) {
    seen_anywhere_.Mark(path_, has);
    return;
  }
  auto& [history, seen] = ranks_[admission.rank];
  const TokenCount here = std::min(seen.Mark(path_, has), prompt);
  const TokenCount anywhere =
      ranks_.size() == 1 ? here : std::min(seen_anywhere_.Mark(path_, has), prompt);

  // The longest hit that each cause leaves possible. Most requests get all of the first.
  const TokenCount hit = admission.hit;
  const TokenCount asked = admission.request.prompt;  // a prefill rank may be given less
  const TokenCount aligned = std::max(history.AlignedHit(asked, here), hit);
  TokenCount ready = aligned;
  TokenCount kept = hit;
  if (hit < aligned && admission.engine.config().cache.prefix_caching) {
    ready = std::max(history.ComputedHit(path_, asked, here), hit);
    kept = history.KeptHit(path_, ready, hit);
  }

  const TokenCount left[] = {
      prompt, std::max(anywhere, hit), std::max(here, hit), aligned, ready, kept, hit};
  Outcome& outcome = outcomes_[id];
  for (std::size_t cause = 0; cause < kMissCauses; ++cause) {
    assert(left[cause] >= left[cause + 1]);
    outcome.misses[cause] = static_cast<std::int32_t>(left[cause] - left[cause + 1]);
  }
}

void MissLedger::OnFinish(Replay& replay) {
  std::vector<Interval>& timeline = replay.timeline;
  if (timeline.empty()) return;
  auto part = timeline.begin();
  outcomes_.ForEach([&](const Outcome& outcome) {
    if (outcome.first_scheduled == kNever) return;
    if (outcome.first_scheduled < part->start ||
        outcome.first_scheduled >= part->start + part->duration) {
      part = std::ranges::upper_bound(timeline, outcome.first_scheduled, {}, &Interval::start) - 1;
    }
    for (std::size_t cause = 0; cause < kMissCauses; ++cause) {
      part->misses[cause] += outcome.misses[cause];
    }
  });
}

}  // namespace kvsim::internal
