#include "engine/scheduler/scheduler.h"

#include <algorithm>

#include "base/fail.h"
#include "policy/eviction/table.h"

namespace kvsim::internal {

Scheduler::Scheduler(RunContext& run, int replica)
    : run_(run),
      settings_(run.config.scheduler),
      replica_(replica),
      depth_(settings_.async_scheduling ? 2 : 1),
      limits_(HoldingLimitsOf(run.config)),
      cache_(run.config, MakeEviction(run.config.cache.eviction, run.future)),
      admission_(run.admission.make()),
      victim_(VictimChoiceNamed(settings_.victim)),
      // A sleeper is assumed to be in every open step.
      may_sleep_(run.config.fast_path && (depth_ == 1 || settings_.batching == Batching::kMixed)),
      waiting_(QueueOrderOf(run.config)),
      loaders_(Unarranged(waiting_.order())),
      sleepers_(cache_, run.config.cache.paging, depth_) {
  for (const KindRules& kind : cache_.kinds()) {
    if (kind.is_state() && kind.drops()) state_block_ = kind.block_size;
  }
  if (waiting_.grouped() != nullptr) cache_.pool().KeepJournal(&renamings_);
  const Tokens block_size = cache_.kinds()[0].block_size;
  if (cache_.style() == CacheStyle::kRadix && settings_.batching == Batching::kPrefillFirst &&
      settings_.chunked_prefill && block_size <= settings_.max_num_batched_tokens) {
    chunk_unit_ = block_size;
  }
  if (HostBlocks(run.config) > 0)
    offload_ = std::make_unique<Offload>(run.config, limits_, cache_.pool(), activity_.host);
}

StepLoad Scheduler::Plan(Nanos now, Nanos start, OpenStep& step, OpenStep* open) {
  now_ = now;
  start_ = start;
  open_ = open;
  budget_ = settings_.max_num_batched_tokens;
  const bool has_rivals = running_.size() + waiting() > 1;
  share_ = settings_.long_prefill_token_threshold > 0 && has_rivals
               ? settings_.long_prefill_token_threshold
               : kNever;
  has_preempted_ = false;
  cache_.BeginPlan();
  if (offload_ && offload_->EndLoads(now)) deferral_.holds = false;

  if (settings_.batching == Batching::kMixed) {
    PlanRound();
    PlanWaiting();
  } else {
    PlanChunks();
    PlanWaiting();
    if (budget_ == settings_.max_num_batched_tokens) {
      budget_ = std::ssize(running_);
      PlanRound();
    }
  }
  cache_.EndPlan();
  if (has_preempted_) TellPolicy();
  if (offload_ && offload_->EndPlan(is_round_, open != nullptr ? 1 : 0)) deferral_.holds = false;
  return Commit(step);
}

void Scheduler::Read(Gauges& gauges) const {
  ReadCacheGauges(cache_.books(), running_.empty() ? Lengths{} : lengths_, cache_.counts(),
                  cache_.rates(), gauges);
  gauges[kRunning] = std::ssize(running_);
  gauges[kWaiting] = static_cast<std::int64_t>(waiting());
  if (offload_) gauges[kHostBytes] = offload_->resident_bytes();
}

void Scheduler::ReadSlopes(Stretch& stretch) const {
  ReadCacheGauges(cache_.Trend().per_round, sleepers_.growth(), {}, cache_.rates(),
                  stretch.per_step);
  if (cache_.steady_kind() == nullptr) return;
  const Blocks blocks = cache_.steady_kind()->groups;
  PoolCounts change = {.held = blocks};
  if (!cache_.pool().shape().unbounded)
    (cache_.pool().free() > 0 ? change.free : change.cached) = -blocks;
  ReadCacheGauges(cache_.SteadyGrowth(1), {}, change, cache_.rates(), stretch.per_take);
}

Scheduler::Lull Scheduler::FindLull() {
  if (!awake_.empty() || sleepers_.count() == 0 || sleepers_.HasDue()) return {};
  if (offload_ && !offload_->IsQuiet()) return {};
  Lull lull = {.steps = cache_.Trend().rounds, .until = NextAlarm()};
  const bool would_ask = waiting() > 0 && std::ssize(running_) < settings_.max_num_seqs;
  if (would_ask) {
    if (!IsDeferred()) return {};
    lull.steps = std::min(lull.steps, deferral_.until_step - activity_.steps);
  }
  if (cache_.steady_kind() == nullptr) return lull;

  // Takes must all be of free blocks, or all from one extent whose loss nobody would notice.
  const Pool& pool = cache_.pool();
  Blocks blocks = pool.free();
  const Extent* next = blocks == 0 && !pool.shape().whole_leaves ? pool.NextEvicted() : nullptr;
  if (next != nullptr) {
    const bool is_watched = would_ask && deferral_.depends_on_hit &&
                            matched_->holding.path.Contains(next->shelf->chain);
    if (!is_watched) blocks = next->size();
  }
  lull.takes = blocks / cache_.steady_kind()->groups;
  return lull;
}

void Scheduler::EndLull(std::int64_t steps, Position takes) {
  if (takes > 0) cache_.TakeSteady(takes);
  sleepers_.EndRounds(steps);
  cache_.AdvanceSteady(steps);
  lengths_ = sleepers_.lengths();
  activity_.steps += steps;
  activity_.computed_tokens += steps * sleepers_.count();
}

Nanos Scheduler::NextAlarm() const {
  Nanos alarm = deferral_.holds && waiting() > 0 ? deferral_.until_time : kNever;
  if (offload_) alarm = std::min(alarm, offload_->next_arrival());
  if (!deadlines_.empty()) {
    alarm =
        std::min(alarm, run_.outcomes[deadlines_.front()].arrival + *run_.config.clients.timeout);
  }
  return alarm;
}

void Scheduler::FailStuck() {
  if (!running_.empty()) {
    Fail(
        "request %d can make no progress: no chunk of it fits between two state blocks; raise "
        "--max-num-batched-tokens or --long-prefill-token-threshold",
        running_.front()->id);
  }
  const Sequence& head = SequenceOf((loaders_.empty() ? waiting_ : loaders_).First()->id);
  Fail(
      "request %d (%d tokens) can make no progress: nothing is running, %d blocks are available, "
      "and the admission policy \"%s\" never admits it; a policy must admit or reject every "
      "request",
      head.id, head.known, available(), run_.admission.name);
}

Blocks Scheduler::BlocksFor(Tokens length) const {
  return MostBlocksHeld(run_.config.cache.paging, length, limits_);
}

RequestView Scheduler::Running(std::size_t index) const {
  if (index >= running_.size()) {
    Fail("the admission policy \"%s\" asked for running request %d of %d", run_.admission.name,
         index, running_.size());
  }
  const Sequence& sequence = *running_[index];
  RequestView view =
      ViewOf(sequence.sleep.asleep ? sleepers_.ProgressOf(sequence) : Progress(sequence));
  if (sequence.sleep.asleep && is_round_) view.planned = 1;
  view.blocks = cache_.BlocksHeld(sequence.holding) +
                sleepers_.Unclaimed(sequence, view.computed + view.planned);
  return view;
}

bool Scheduler::SharePrefix(RequestId a, RequestId b, Tokens length) const {
  const auto path_of = [&](RequestId id) -> const Path& {
    const auto found = sequences_.find(id);
    if (found == sequences_.end()) {
      Fail(
          "the admission policy \"%s\" asked about request %d, which is neither running nor the "
          "candidate",
          run_.admission.name, id);
    }
    return found->second->holding.path;
  };
  return path_of(a).CommonTokens(path_of(b)) >= length;
}

}  // namespace kvsim::internal
