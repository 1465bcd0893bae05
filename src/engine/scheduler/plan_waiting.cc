#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {
namespace {

// Where the queue's order does not look them up anyway, a radix tree keeps the prefixes of this
// many waiting requests fresh, once in so many passes.
constexpr std::size_t kWaitersRefreshed = 128;
constexpr std::int64_t kRefreshPeriod = 32;

}  // namespace

// One admission pass: asks the policy about each waiting request in turn, while the step has room.
void Scheduler::PlanWaiting() {
  if (has_preempted_ || waiting() == 0 || !HasRoom() || IsDeferred()) return;
  deferral_.holds = false;
  if (!admission_->BeginPass(*this)) {
    Defer(Verdict::DeferUntilChange(), /*depends_on_hit=*/false);
    return;
  }

  // Where a pass has effects of its own, or looks beyond the head, none may be left out.
  bool must_repeat = cache_.style() == CacheStyle::kRadix || waiting_.order().arrange != nullptr;
  if (!loaders_.empty() && !PlanLoaders(must_repeat)) return;
  ArrangeQueue();
  for (auto place = waiting_.First(); place && HasRoom(); place = waiting_.After(*place)) {
    if (!Decide(waiting_, *place, must_repeat)) return;
  }
}

// Gets the verdict on one request, and carries it out. Returns whether the pass goes on.
bool Scheduler::Decide(WaitingQueue& queue, const Place& place, bool& must_repeat) {
  run_.Pulse();
  Sequence& sequence = SequenceOf(place.id);
  const bool is_loaded = IsLoader(sequence);
  const std::optional<Verdict> load = offload_ && !is_loaded ? TryLoad(sequence) : std::nullopt;
  Candidate candidate;
  Verdict verdict = load        ? *load
                    : is_loaded ? ConsiderLoaded(sequence, candidate)
                                : Consider(sequence, candidate);
  switch (verdict.action) {
    case Verdict::Action::kAdmit:
      queue.Leave(place);
      if (!load) Admit(sequence, candidate, verdict.blocks);
      break;
    case Verdict::Action::kReject:
      queue.Leave(place);
      Dismiss(place.id, Status::kRejected, verdict.too_large ? Reason::kPool : Reason::kPolicy,
              now_);
      break;
    case Verdict::Action::kSkip:
      must_repeat = true;
      break;
    case Verdict::Action::kDefer:
      if (must_repeat) verdict.steps = 1;
      Defer(verdict, /*depends_on_hit=*/!is_loaded);
      return false;
  }
  return true;
}

bool Scheduler::IsDeferred() const {
  return deferral_.holds && may_sleep_ && !running_.empty() &&
         activity_.steps < deferral_.until_step && now_ < deferral_.until_time &&
         available() < deferral_.until_available &&
         (!deferral_.depends_on_hit ||
          (matched_ != nullptr && match_.IsCurrent(cache_.pool(), matched_->holding.path)));
}

void Scheduler::Defer(const Verdict& verdict, bool depends_on_hit) {
  deferral_ = {
      .holds = true,
      .depends_on_hit = depends_on_hit,
      .until_step = activity_.steps + std::clamp<std::int64_t>(verdict.steps, 1, kNever / 2),
      .until_time = verdict.time,
      .until_available = verdict.blocks};
}

void Scheduler::ArrangeQueue() {
  const QueueOrder& order = waiting_.order();
  const CacheConfig& cache = run_.config.cache;
  const bool is_radix = cache_.style() == CacheStyle::kRadix;
  if (GroupedLine* line = waiting_.grouped()) {
    line->Arrange(order, renamings_, [&](RequestId id) {
      Sequence& sequence = SequenceOf(id);
      Match(sequence);
      run_.Pulse();
      return Prospect{id, match_.tokens(), &sequence.holding.path};
    });
    renamings_.clear();
  }
  const bool arranges = waiting_.size() > 1 && waiting_.size() <= order.longest_arranged;
  const bool refreshes = is_radix && !arranges && !order.by_arrival &&
                         passes_++ % kRefreshPeriod == 0 && cache.eviction == "lru";
  if (!arranges && !refreshes) return;

  std::vector<Prospect> line;
  const std::size_t wanted = arranges ? waiting_.size() : kWaitersRefreshed;
  for (auto place = waiting_.First(); place && line.size() < wanted;
       place = waiting_.After(*place)) {
    line.push_back({.id = place->id, .path = &SequenceOf(place->id).holding.path});
  }
  run_.Pulse(std::ssize(line));
  if (refreshes) std::ranges::reverse(line);  // so that the head's prefix is the freshest
  for (Prospect& prospect : line) {
    Match(SequenceOf(prospect.id));
    prospect.hit = match_.tokens();
    if (is_radix) cache_.Refresh(match_);
  }
  if (!arranges) return;
  order.arrange(line);
  waiting_.Reorder(line);
}

// Brings match_ up to date for this request. A blocked head of the queue keeps its look-up.
void Scheduler::Match(Sequence& sequence) {
  const Path& path = sequence.holding.path;
  if (matched_ == &sequence && match_.IsCurrent(cache_.pool(), path)) return;
  cache_.Lookup(path, sequence.known - 1, match_);
  matched_ = &sequence;
}

Verdict Scheduler::Consider(Sequence& sequence, Candidate& candidate) {
  Match(sequence);
  const Tokens hit = match_.tokens();
  const Tokens wanted = std::min(sequence.known - hit, share_);
  if (!settings_.chunked_prefill && FitBudget(wanted) < wanted) return Verdict::Defer();
  const Tokens chunk = SplitAtStates(sequence, hit, FitBudget(wanted), match_.junction());
  if (chunk == 0 || cache_.HitsUnwrittenState(sequence.holding.path, match_))
    return Verdict::Defer();

  static_cast<RequestView&>(candidate) = ViewOf(sequence);
  candidate.hit = hit;
  candidate.chunk = chunk;
  candidate.hit_blocks = match_.blocks();
  candidate.idle_hit_blocks = match_.idle_blocks();
  const KvCache::Need need =
      cache_.NeedToStart(match_, {hit, hit + chunk, sequence.prompt, sequence.known});
  candidate.chunk_need = need.blocks;
  candidate.prompt_need = need.prompt_blocks;
  const Verdict verdict = admission_->Admit(candidate, *this);
  if (verdict.action != Verdict::Action::kAdmit && cache_.style() == CacheStyle::kRadix)
    cache_.Refresh(match_);
  return verdict;
}

void Scheduler::Admit(Sequence& sequence, const Candidate& candidate, Blocks reserve) {
  reserve = std::clamp<Blocks>(reserve, 0, kNever / 2);
  const Blocks need = std::max(candidate.chunk_need, reserve + candidate.idle_hit_blocks);
  if (need > available()) {
    Fail(
        "the admission policy \"%s\" admitted request %d, which needs %d blocks while %d are "
        "available; it must defer a request whose chunk_need is above engine.available()",
        run_.admission.name, sequence.id, need, available());
  }
  cache_.pool().policy().OnStart(sequence.id);
  Tokens from_host = 0;
  if (IsLoader(sequence)) {
    from_host = Resume(sequence, candidate.hit);
  } else {
    cache_.Start(sequence.holding, match_, sequence.prompt, sequence.known);
  }
  if (offload_) offload_->OnAdmit(sequence);
  matched_ = nullptr;
  cache_.Reserve(sequence.holding, need - candidate.idle_hit_blocks);
  sequence.running = true;
  sequence.computed = candidate.hit;
  sequence.prefill_end = sequence.known;
  running_.push_back(&sequence);
  awake_.push_back(&sequence);
  static_cast<void>(
      cache_.Grow(sequence.holding, candidate.hit + candidate.chunk));  // from its reserve
  Assign(sequence, candidate.chunk);

  Outcome& outcome = run_.outcomes[sequence.id];
  if (outcome.first_scheduled != kNever) {
    outcome.stalled += start_ - sequence.preempted_at;
    return;
  }
  outcome.first_scheduled = start_;
  outcome.hit_tokens = static_cast<std::int32_t>(candidate.hit - from_host);
  outcome.host_hit_tokens = static_cast<std::int32_t>(from_host);
  Timeline::Bucket& bucket = run_.timeline.At(start_);
  bucket.prompt_tokens += sequence.prompt;
  bucket.hit_tokens += candidate.hit;
}

}  // namespace kvsim::internal
