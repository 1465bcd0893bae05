// What a host tier adds to planning. A request that loads holds GPU blocks while it still waits.
#include <algorithm>
#include <vector>

#include "engine/scheduler/scheduler.h"
#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

// The step time that computing the tokens from `from` to `known` takes: their own terms, and the
// fixed part of each step that they fill.
double PrefillTime(const EngineConfig& config, Tokens from, Tokens known) {
  const StepTime& clock = config.step_time;
  const Paging& paging = config.cache.paging;
  const Bytes read = (from > 0 ? paging.LogicalBytes(from) : 0) + paging.LogicalBytes(known);
  const Tokens steps = CeilDiv(known - from, config.scheduler.max_num_batched_tokens);
  if (steps == 0) return 0;
  const double tokens = static_cast<double>(known - from) / static_cast<double>(steps);
  return static_cast<double>(steps) *
         clock.OfBatch({.tokens = (known - from) / steps,
                        .attention = tokens * static_cast<double>(read) / 2,
                        .prefills = true,
                        .sequences = 1});
}

}  // namespace

// Offers the requests whose loads have ended to the admission policy. Returns whether the pass goes
// on to the others that wait.
bool Scheduler::PlanLoaders(bool& must_repeat) {
  bool goes_on = true;
  for (auto place = loaders_.First(); place && goes_on && HasRoom();
       place = loaders_.After(*place)) {
    if (SequenceOf(place->id).guest->loaded_at <= now_)
      goes_on = Decide(loaders_, *place, must_repeat);
  }
  const bool is_stuck = running_.empty() && offload_->next_arrival() == kNever &&
                        (goes_on || deferral_.until_time == kNever);
  if (is_stuck && !loaders_.empty()) {
    SendLoadersBack();
    return PlanLoaders(must_repeat);
  }
  if (goes_on && waiting_.empty() && !must_repeat)
    Defer(Verdict::DeferUntilChange(), /*depends_on_hit=*/false);
  return goes_on;
}

// Loaded requests can keep each other from starting, where vLLM would hang. All but the first then
// release their blocks and wait again. One that cannot start even alone does so too, and loads no
// more: its policy wants the room that its own load has taken.
void Scheduler::SendLoadersBack() {
  std::vector<Place> places;
  for (auto place = loaders_.First(); place; place = loaders_.After(*place))
    places.push_back(*place);
  const bool is_alone = places.size() == 1;
  for (; places.size() > (is_alone ? 0 : 1); places.pop_back()) {
    Sequence& sequence = SequenceOf(places.back().id);
    loaders_.Leave(places.back());
    Unload(sequence);
    sequence.guest->may_load = !is_alone;
    waiting_.Join(ViewOf(sequence), QueueEnd::kFront);
  }
  deferral_.holds = false;
}

Verdict Scheduler::ConsiderLoaded(Sequence& sequence, Candidate& candidate) {
  Holding& holding = sequence.holding;
  cache_.Name(holding, sequence.guest->loaded);
  const Tokens hit = std::min(sequence.guest->loaded, sequence.known - 1);
  const Tokens wanted = std::min(sequence.known - hit, share_);
  const Tokens chunk = FitBudget(wanted);
  if (!settings_.chunked_prefill && chunk < wanted) return Verdict::Defer();

  static_cast<RequestView&>(candidate) = ViewOf(sequence);
  candidate.hit = hit;
  candidate.chunk = chunk;
  candidate.hit_blocks = cache_.BlocksHeld(holding);
  candidate.chunk_need = cache_.Shortfall(holding, hit + chunk);
  candidate.prompt_need = cache_.ShortfallCapped(holding, sequence.known);
  return admission_->Admit(candidate, *this);
}

// Looks a waiting request up on the host. Nothing if the host adds nothing to the GPU's hit; else
// its load begins, or the verdict says how it waits.
std::optional<Verdict> Scheduler::TryLoad(Sequence& sequence) {
  Match(sequence);
  const Tokens hit = match_.tokens();
  const std::optional<Tokens> loaded = offload_->Lookup(sequence, hit);
  if (!loaded) return Verdict::Skip();
  if (*loaded == hit) return std::nullopt;

  const KvCache::Need load = cache_.NeedToLoad(match_, *loaded, sequence.known);
  Blocks need = load.blocks + BlocksOwedToPrefills();
  if (settings_.reserve_full_isl) need = std::max(need, load.prompt_blocks);
  if (!running_.empty()) need += WatermarkBlocks(run_.config);
  if (need > available()) return Verdict::DeferUntilAvailable(need);

  cache_.pool().policy().OnStart(sequence.id);
  cache_.StartLoad(sequence.holding, match_, sequence.prompt, *loaded);
  matched_ = nullptr;
  offload_->BeginLoad(sequence, hit, *loaded, start_);
  loaders_.Join(ViewOf(sequence), QueueEnd::kBack);
  return Verdict::Admit();
}

// A load cannot be preempted, so it leaves room for every prompt that is under way.
Blocks Scheduler::BlocksOwedToPrefills() {
  Blocks owed = 0;
  for (const Sequence* sequence : awake_) {
    if (sequence->running && sequence->computed < sequence->prefill_end)
      owed += cache_.ShortfallCapped(sequence->holding, sequence->known);
  }
  for (auto place = loaders_.First(); place; place = loaders_.After(*place)) {
    const Sequence& sequence = SequenceOf(place->id);
    owed += cache_.ShortfallCapped(sequence.holding, sequence.known);
  }
  return owed;
}

// Lets a loaded request start from `hit`. Returns how many of those tokens came from the host.
Tokens Scheduler::Resume(Sequence& sequence, Tokens hit) {
  cache_.EndLoad(sequence.holding);
  const Tokens on_gpu = sequence.guest->hit;
  const double saved = PrefillTime(run_.config, on_gpu, sequence.known) -
                       PrefillTime(run_.config, hit, sequence.known);
  Nanos& total = activity_.host.prefill_time_saved;
  total += static_cast<Nanos>(std::clamp(saved, 0.0, static_cast<double>(kMaxTime - total)));
  return hit - on_gpu;
}

// Releases the blocks of a request that has left loaders_ without starting.
void Scheduler::Unload(Sequence& sequence) {
  cache_.EndLoad(sequence.holding);
  cache_.Release(sequence.holding);
  sequence.guest->loaded = 0;
}

}  // namespace kvsim::internal
