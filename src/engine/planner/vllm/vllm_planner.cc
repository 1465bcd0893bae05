#include "engine/planner/vllm/vllm_planner.h"

#include <algorithm>
#include <cassert>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "cache/host_tier.h"
#include "engine/transfer/nixl_connector.h"

namespace kvsim::internal {
namespace {

SteadyDecoders::OpenRounds OpenRoundsOf(const SchedulerConfig& scheduler) {
  const int most = scheduler.open_plans() - 1;
  return {scheduler.batching == Batching::kMixed ? most : 0, most};
}

}  // namespace

VllmPlanner::VllmPlanner(const RankContext& rank)
    : Planner(rank, rank.config.scheduler.open_plans(), OpenRoundsOf(rank.config.scheduler),
              SteadyTables::TakePeriod(rank.config.cache.paging)),
      lone_preemptions_(
          rank.config.cache.style == CacheStyle::kPlanned && rank.admission.name == "vllm" ? 3 : 0),
      victim_(VictimChoiceNamed(rank.config.scheduler.victim)),
      waiting_(QueueOrderOf(rank.config)),
      kv_(rank_),
      chunks_(rank.config, kv_.cache()),
      sorter_(rank_, waiting_, kv_, [this](RequestId id) -> auto& { return RequestOf(id); }),
      transfers_(rank_, requests_, store_, kv_, plans_, waiting_.order(), activity_),
      fast_forward_(rank_, requests_, decoders_, kv_, chunks_) {}

PagedRequest& VllmPlanner::RequestOf(RequestId id) {
  return store_.FindOrAdd(id, [&](PagedRequest& request) {
    const Trace& trace = rank_.run.trace;
    const bool is_prefill = rank_.role == Role::kPrefill;
    requests_.Start(request, id,
                    is_prefill
                        ? WithheldFromPrefill(config().cache.paging, trace.requests[id].prompt)
                        : TokenCount(0));
    const bool shares_output = !is_prefill && rank_.run.config.clients.reuse_outputs;
    request.tables.path.AssignUpTo(trace, id, shares_output ? TokenCount(kNever) : request.prompt);
    request.lone_preemptions = 0;
    request.may_load = true;
    request.arrival_order = requests_.ArrivalOrderOf(id);
  });
}

// --- Planning [schedule]

void VllmPlanner::Schedule(StepPlan& plan) {
  BeginPlan();
  ScheduleRunning(plan, /*only_decoding=*/false);
  ScheduleWaiting(plan);
  EndPlan(plan);
}

void VllmPlanner::BeginPlan() {
  chunks_.BeginPlan(running() + waiting());
  kv_.cache().BeginPlan();
}

void VllmPlanner::UpdateAfterSchedule(const StepPlan& plan) {
  if (plan.is_decode_round) fast_forward_.AfterRound();
  for (ActiveRequest* request : requests_.stepped())
    kv_.cache().SetComputed(Paged(*request).tables, request->computed);
}

void VllmPlanner::ScheduleRunning(StepPlan& plan, bool only_decoding) {
  for (ActiveRequest* turn : fast_forward_.BeginRound(plan)) {
    PagedRequest& request = Paged(*turn);
    if (fast_forward_.Serve(request)) continue;
    if (!request.running || (only_decoding && !request.decoding())) continue;
    if (!ScheduleRequest(request, plan)) {
      fast_forward_.StopBehind(request);
      break;
    }
  }
  fast_forward_.EndRound();
}

// A request that cannot grow has others preempted until it can, or is preempted itself.
bool VllmPlanner::ScheduleRequest(PagedRequest& request, StepPlan& plan) {
  TokenCount tokens = chunks_.OfRunning(request, plan.budget);
  if (tokens <= 0) return true;
  while (!kv_.Allocate(request, tokens)) {
    if (IsStuckAlone(request)) {
      tokens = request.open_steps > 0 ? TokenCount(0) : chunks_.OfRunning(request, tokens / 2);
      if (tokens == 0) return false;
      continue;
    }
    PagedRequest& victim = Paged(*requests_.running()[victim_.Pick(*this)]);
    if (!transfers_.CanFree(victim)) return false;
    Preempt(victim, request, plan);
    if (!request.running) return true;
  }
  Assign(request, sampler_.Step(request, tokens), plan);
  return true;
}

// A pool that vLLM starts with can be too small for one request's open steps, or for its drafts.
// vLLM then preempts that request, for ever if it gets no further each time. Once that is clear, it
// waits for those steps here, or takes a shorter one.
bool VllmPlanner::IsStuckAlone(PagedRequest& request) const {
  if (running() > 1 || transfers_.parked_blocks() > 0) return false;
  if (request.computed > request.computed_once) request.lone_preemptions = 0;
  return request.lone_preemptions++ >= lone_preemptions_;
}

void VllmPlanner::Assign(PagedRequest& request, const Work& work, StepPlan& plan) {
  plan.Add(request, work);
  kv_.CachePlanned(request);
}

// [_preempt_request]
void VllmPlanner::Preempt(PagedRequest& victim, const PagedRequest& needed_by, StepPlan& plan) {
  const bool has_had_turn =
      victim.steady.active && plan.is_decode_round && victim.admission < needed_by.admission;
  fast_forward_.Stop(victim);
  if (has_had_turn) Assign(victim, sampler_.Step(victim, sampler_.decode_tokens()), plan);

  kv_.Free(victim);
  transfers_.OnPreempt(victim);
  // A prefill rank's token is of no use without the blocks that it came from.
  requests_.Preempt(victim, needed_by.id, plan, /*loses_output=*/rank_.role == Role::kPrefill);
  waiting_.Join(requests_.ViewOf(victim),
                victim_.rejoins_at_back ? QueueEnd::kBack : QueueEnd::kFront);
}

void VllmPlanner::ScheduleWaiting(StepPlan& plan) {
  if (!plan.has_preempted && waiting() > 0) PassOverWaiting(plan);
}

// Offers each waiting request in turn, while the step has room. The first that fails ends the pass.
void VllmPlanner::PassOverWaiting(StepPlan& plan) {
  sorter_.SortWindow(requests_.epoch());
  if (!HasRoom(plan.budget)) {
    if (rank_.run.options.on_diagnostic && !waiting_.empty()) {
      gate_.ExplainWait(waiting_.First()->id,
                        plan.budget > 0 ? "--max-num-seqs requests are running"
                                        : "the step's --max-num-batched-tokens are spent");
    }
    return;
  }
  if (IsDeferred()) return;
  defers_on_hit_ = false;
  if (!gate_.BeginPass()) return;

  Pass pass = {.plan = plan,
               .must_repeat = sorter_.is_active(),
               .has_decodes = decoders_.count() > 0 || !plan.entries.empty(),
               .has_prefills = std::ranges::any_of(
                   plan.entries, [](const auto& entry) { return entry.request->in_prefill; })};
  if (!transfers_.loading().empty() && !ScheduleLoaded(pass)) return;
  sorter_.Arrange();
  for (auto place = waiting_.First(); place && HasRoom(plan.budget);
       place = waiting_.After(*place)) {
    if (!Offer(waiting_, *place, pass)) return;
  }
  if (waiting_.empty() && !pass.must_repeat) gate_.Defer(Verdict::DeferUntilChange());
}

// Offers the requests whose loads have ended. Returns whether the pass goes on to the others.
bool VllmPlanner::ScheduleLoaded(Pass& pass) {
  WaitingQueue& loading = transfers_.loading();
  bool goes_on = true;
  std::int64_t loaded = transfers_.LoadedBy(now());
  for (auto place = loading.First(); place && loaded > 0 && goes_on && HasRoom(pass.plan.budget);
       place = loading.After(*place)) {
    if (RequestOf(place->id).load.end > now()) continue;
    --loaded;
    goes_on = Offer(loading, *place, pass);
  }
  const bool is_stuck =
      running() == 0 && !loading.empty() && !transfers_.IsAnyUnderWay() && gate_.alarm() == kNever;
  if (!is_stuck) return goes_on;
  UnloadStuck();
  pass.plan.has_moved_blocks = true;
  return ScheduleLoaded(pass);
}

// Loaded requests can keep each other from starting, where vLLM would hang. All but the first then
// release their blocks and wait again. One that cannot start even alone does so too, and loads no
// more: its policy wants the room that its own load has taken.
void VllmPlanner::UnloadStuck() {
  WaitingQueue& loading = transfers_.loading();
  std::vector<Place> places;
  for (auto place = loading.First(); place; place = loading.After(*place)) places.push_back(*place);
  const bool is_alone = places.size() == 1;
  for (; places.size() > (is_alone ? 0 : 1); places.pop_back()) {
    PagedRequest& request = RequestOf(places.back().id);
    loading.Leave(places.back());
    transfers_.CancelLoad(request);
    request.may_load = !is_alone;
    waiting_.Join(requests_.ViewOf(request), QueueEnd::kFront);
  }
}

// Decides on one waiting request, and carries that out. Returns whether the pass goes on.
bool VllmPlanner::Offer(WaitingQueue& queue, const Place& place, Pass& pass) {
  rank_.run.Pulse();
  PagedRequest& request = RequestOf(place.id);
  Verdict verdict = Verdict::Skip();
  if (request.is_loading()) {
    kv_.CacheLoaded(request);
    assert(request.load.remainder == kv_.Remainder(request));
    verdict = TryStart(request, request.tables.junction, pass.plan.budget, pass);
  } else if (request.stale_steps == 0 || request.loses_stale_output) {
    if (const std::optional<KvTransfers::Offer> offer = transfers_.Lookup(request)) {
      verdict = offer->connector != nullptr
                    ? TryLoad(request, *offer, pass.plan)
                    : TryStart(request, kv_.match().junction(), pass.plan.budget, pass);
    }
  }

  switch (verdict.action) {
    case Verdict::Action::kAdmit:
      queue.Leave(place);
      break;
    case Verdict::Action::kReject:
      queue.Leave(place);
      Dismiss(request, Status::kRejected, verdict.too_large ? Reason::kPool : Reason::kPolicy);
      break;
    case Verdict::Action::kSkip:
      pass.must_repeat = true;
      break;
    case Verdict::Action::kDefer:
      if (pass.must_repeat) verdict.steps = 1;
      gate_.Defer(verdict);
      defers_on_hit_ = !request.is_loading();
      return false;
  }
  return true;
}

// A load takes no tokens of the budget, and no place among the running requests.
Verdict VllmPlanner::TryLoad(PagedRequest& request, const KvTransfers::Offer& offer,
                             StepPlan& plan) {
  if (kv_.HitsUnwrittenState(request)) return Verdict::Defer();
  Candidate candidate = {requests_.ViewOf(request)};
  kv_.CountLoadNeeds(request, offer.tokens, candidate);
  candidate.chunk_need += transfers_.SetAside();
  const Verdict verdict = gate_.AdmitLoad(candidate);
  if (verdict.action == Verdict::Action::kAdmit) transfers_.BeginLoad(request, offer, plan);
  return verdict;
}

Verdict VllmPlanner::TryStart(PagedRequest& request, TokenCount junction, TokenCount budget,
                              const Pass& pass) {
  StepPlan& plan = pass.plan;
  const TokenCount hit = kv_.HitOf(request);
  const bool may_pad = !pass.has_prefills && (pass.has_decodes || hit > 0);
  const ChunkRules::FirstChunk chunk = chunks_.OfWaiting(request, hit, junction, budget, may_pad);
  if (chunk.tokens == 0 || kv_.HitsUnwrittenState(request)) {
    gate_.ExplainWait(request.id,
                      chunk.tokens == 0
                          ? "its first chunk does not fit the step's budget"
                          : "its hit ends in a state that this step has yet to compute");
    return Verdict::Defer();
  }

  Candidate candidate = {requests_.ViewOf(request), hit, chunk.tokens};
  kv_.CountNeeds(request, candidate);
  // vLLM would hang on a first chunk that the whole pool cannot hold.
  if (candidate.chunk_need > capacity() && chunk.tokens > 1)
    return TryStart(request, junction, chunk.tokens / 2, pass);
  const Verdict verdict = gate_.Admit(candidate);
  if (verdict.action != Verdict::Action::kAdmit) return verdict;

  kv_.Start(request, chunk.tokens, verdict.blocks);
  const TokenCount loaded = request.is_loading() ? hit - request.load.hit : TokenCount(0);
  requests_.Admit(request, hit, loaded, plan.start, *this);
  transfers_.OnAdmit(request, chunk.tokens, plan.start);
  [[maybe_unused]] const bool fits = kv_.Grow(request, chunk.tokens);
  assert(fits);
  Assign(request, sampler_.Step(request, chunk.tokens, chunk.is_padded), plan);
  return verdict;
}

// --- Settling [update_from_output]

void VllmPlanner::UpdateFromOutput(StepPlan& plan) {
  transfers_.BeginSettle(plan);
  for (const StepPlan::Entry& entry : plan.entries) {
    PagedRequest& request = Paged(*entry.request);
    if (request.ended) {
      request.Settle(entry.work);
      transfers_.EraseIfDone(request);
      continue;
    }
    requests_.Settle(request, entry.work, now());
    if (request.running) kv_.CacheSettled(request);
    if (request.finished()) {
      Finish(request);
    } else if (entry.work.sampled > 0) {
      fast_forward_.TryStart(request);
    }
  }
  fast_forward_.EndSettle();
  transfers_.EndSettle();
}

void VllmPlanner::Finish(PagedRequest& request) {
  // A token that an open step owed it can finish a request that has been preempted.
  const bool is_running = request.running;
  if (!is_running) waiting_.Withdraw(request.id);
  const bool goes_on = requests_.Finish(request, now());
  transfers_.OnEnd(request, is_running, goes_on, now());
}

void VllmPlanner::Abort(RequestId id, Status status, Reason reason) {
  PagedRequest& request = RequestOf(id);
  fast_forward_.Stop(request);
  if (!request.running) (request.is_loading() ? transfers_.loading() : waiting_).Withdraw(id);
  Dismiss(request, status, reason);
}

void VllmPlanner::Dismiss(PagedRequest& request, Status status, Reason reason) {
  const bool has_blocks = request.running || request.is_loading();
  requests_.Dismiss(request.id, &request, status, reason, now());
  transfers_.OnEnd(request, has_blocks, /*goes_on=*/false, now());
}

// --- What the clock, routers and policies ask

Planner::SkipLimits VllmPlanner::LimitSkip() {
  const SchedulerConfig& scheduler = config().scheduler;
  const TokenCount budget_left =
      scheduler.max_num_batched_tokens -
      (scheduler.batching == Batching::kMixed ? decoders_.tokens() : TokenCount(0));
  if (budget_left < 0 || !transfers_.IsQuiet()) return {};
  const bool would_ask = waiting() > 0 && HasRoom(budget_left);
  if (would_ask && !IsDeferred()) return {};
  SkipLimits limits = fast_forward_.LimitSkip(sorter_.UnnoticedTakes(requests_.epoch()),
                                              would_ask && defers_on_hit_);
  if (would_ask) limits.steps = std::min(limits.steps, gate_.steps_left());
  return limits;
}

void VllmPlanner::BookSkip(SkippedSteps& skip) { fast_forward_.BookSkip(skip); }

void VllmPlanner::ReadCache(Lengths lengths, Gauges& gauges) const {
  gauges[kWaiting] = static_cast<std::int64_t>(waiting());
  kv_.Read(lengths, gauges);
  transfers_.Read(gauges);
}

BlockCount VllmPlanner::BlocksOf(const ActiveRequest& request, TokenCount tokens) const {
  return kv_.cache().BlocksHeld(Paged(request).tables) +
         fast_forward_.Unclaimed(Paged(request), tokens);
}

std::vector<RequestView> VllmPlanner::Waiting(std::size_t most) const {
  std::vector<RequestId> ids;
  transfers_.loading().List(most, ids);
  waiting_.List(most, ids);
  return requests_.ViewsOf(ids, store_);
}

const Path* VllmPlanner::PathOf(RequestId id) const {
  const PagedRequest* request = store_.Find(id);
  return request != nullptr ? &request->tables.path : nullptr;
}

FleetView::Overlap VllmPlanner::CachedPrefix(const Path& path, TokenCount prompt) {
  kv_.cache().Lookup(path, prompt, routed_);
  const TokenCount hit = routed_.tokens();
  return {.gpu = hit, .host = transfers_.Advertised(path, hit, prompt) - hit};
}

bool VllmPlanner::Subscribe(CacheObserver& observer) {
  kv_.cache().pool().AddObserver(&observer);
  return HostBlocks(config()) == 0;
}

void VllmPlanner::FailStuck() {
  if (running() > 0) {
    Fail(
        "request %d can make no progress: no chunk of it fits between two state blocks; raise "
        "--max-num-batched-tokens or --long-prefill-token-threshold",
        requests_.running().front()->id);
  }
  gate_.FailNeverAdmitted(
      RequestOf((transfers_.loading().empty() ? waiting_ : transfers_.loading()).First()->id));
}

}  // namespace kvsim::internal
