#include "engine/planner/sglang/sglang_planner.h"

#include <algorithm>
#include <cassert>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// A prompt must leave this many tokens below the length limit.
constexpr TokenCount kPromptMargin = 6;

int OpenSteps(const EngineConfig& config) { return config.scheduler.async_scheduling ? 2 : 1; }

// vLLM's order by priority is SGLang's with the lowest value first, and no preemption.
std::optional<PriorityConfig> PriorityOf(const EngineConfig& config) {
  if (config.sglang.priority || config.scheduler.queue_order != "priority") {
    return config.sglang.priority;
  }
  return PriorityConfig{.low_values_first = true, .preemption_threshold = std::nullopt};
}

double ConservativenessOf(const EngineConfig& config) {
  constexpr double kWithDataParallelAttention = 0.3;
  const bool scales = config.data_parallel.ranks > 1 && config.data_parallel.in_lockstep;
  return config.scheduler.schedule_conservativeness * (scales ? kWithDataParallelAttention : 1);
}

// Of the length limit [compute_num_reserved_tokens].
TokenCount ReservedForDrafts(const EngineConfig& config) {
  if (!config.cache.speculation.hashes_next_token) return 0;
  const DraftTree& tree = config.sglang.draft_tree;
  return std::max(tree.depth * tree.branches, 1 + config.cache.speculation.drafts);
}

}  // namespace

SglangPlanner::SglangPlanner(const RankContext& rank, bool shares_prefixes)
    : Planner(rank, OpenSteps(rank.config), {0, OpenSteps(rank.config) - 1},
              SlotPoolsOf(rank.config).page_size),
      pools_(SlotPoolsOf(rank.config)),
      priority_(PriorityOf(rank.config)),
      eviction_(MakeEviction(rank.config.cache.eviction, rank.run.future)),
      cache_(rank.run.trace, rank.config, pools_, *eviction_,
             {.shares_prefixes = shares_prefixes,
              .reuse_outputs = rank.run.config.clients.reuse_outputs,
              .only_prefills = rank.role == Role::kPrefill}),
      batch_(rank_, requests_, decoders_, sampler_, cache_),
      queue_(rank.config, priority_.has_value(), cache_,
             [this](RequestId id) -> auto& { return RequestOf(id); }),
      has_own_rule_(rank.config.scheduler.admission == "sglang"),
      mixes_chunks_(rank.config.scheduler.batching == Batching::kMixed &&
                    rank.config.scheduler.chunked_prefill),
      victim_(VictimChoiceNamed(rank.config.scheduler.victim)),
      longest_prompt_(
          std::min(rank.config.scheduler.max_model_len, cache_.slots(kFullPool).capacity) -
          kPromptMargin - ReservedForDrafts(rank.config)),
      adder_({*this, requests_, sampler_, cache_, batch_, has_own_rule_ ? nullptr : &gate_,
              rank.run.config.clients.ignore_eos && rank.role != Role::kPrefill}),
      ratio_(ConservativenessOf(rank.config)),
      copier_(cache_.hicache(), rank.config, activity_.host),
      reader_(rank.config, pools_, cache_, requests_, batch_,
              !has_own_rule_ || sampler_.drafts() > 0) {}

// --- Arriving [handle_generate_request]

// The client's cap, within what the length limit and the pool leave. It may be 0 or less
// [init_req_max_new_tokens].
OutputCap SglangPlanner::MaxNewTokens(RequestId id) const {
  const OutputCap asked = requests_.CapOf(id);
  const TokenCount page = cache_.page_size();
  const TokenCount prompt = rank_.run.trace.requests[id].prompt;
  const TokenCount by_pool = cache_.slots(kFullPool).capacity - PagedSlots(prompt, page) - page - 1;
  return by_pool < asked.tokens ? OutputCap{by_pool, Reason::kPool} : asked;
}

std::int64_t SglangPlanner::UrgencyOf(RequestId id) const {
  const std::int64_t priority = rank_.run.trace.requests[id].priority;
  return !priority_ ? 0 : priority_->low_values_first ? priority : -priority;
}

SglangRequest& SglangPlanner::RequestOf(RequestId id) {
  return store_.FindOrAdd(id, [&](SglangRequest& request) {
    const TokenCount prompt = rank_.run.trace.requests[id].prompt;
    requests_.Start(request, id, /*withheld=*/prompt > longest_prompt_ ? prompt - 1 : TokenCount());
    request.max_new_tokens = std::max<Tokens>(MaxNewTokens(id).tokens, 0);
    request.is_placeholder = prompt > longest_prompt_;
    if (request.is_placeholder) request.final_length = 2;
    request.path.Assign(rank_.run.trace, id, cache_.token_rules(), request.is_placeholder);
    request.urgency = UrgencyOf(id);
    request.has_priority = priority_.has_value();
    request.last_hit = request.chunks = 0;
    request.seen_tokens = 0;
    request.was_short = false;
  });
}

// SGLang refuses a prompt that is too long only after it has run a step for one token in its place.
// No other admission policy is shown such a request.
bool SglangPlanner::Receive(RequestId id) {
  if (rank_.run.trace.requests[id].prompt <= longest_prompt_) {
    OutputCap cap = MaxNewTokens(id);
    cap.tokens = std::max<Tokens>(cap.tokens, 1);  // its prefill gives it one in any case
    return Accept(id, cap);
  }
  if (!has_own_rule_ || rank_.role != Role::kWhole) return Accept(id, {0, WhyTooLong()});
  requests_.Accept(id, requests_.CapOf(id));
  Enqueue(requests_.ViewOf(id));
  return true;
}

Reason SglangPlanner::WhyTooLong() const {
  const SchedulerConfig& scheduler = config().scheduler;
  const bool is_by_pool = cache_.slots(kFullPool).capacity < scheduler.max_model_len;
  return is_by_pool || scheduler.length_limited_by_pool ? Reason::kPool : Reason::kMaxModelLen;
}

// [_add_request_to_queue]
void SglangPlanner::Enqueue(const RequestView& request) {
  // The engine has been idle [on_idle].
  if (!has_unfinished() && plans_.empty() && now() > last_settled_) ratio_.Reset(decode_steps());
  if (IsQueueFull(request.id)) {
    turned_away_.push_back(&RequestOf(request.id));
    return;
  }
  queue_.Join(request.id, UrgencyOf(request.id),
              std::max<Tokens>(MaxNewTokens(request.id).tokens, 0));
}

void SglangPlanner::Requeue(SglangRequest& request) {
  if (IsQueueFull(request.id)) {
    Dismiss(request, Status::kTruncated, Reason::kPolicy);
    return;
  }
  DismissTurnedAway();
  queue_.Join(request.id, request.urgency, request.max_new_tokens);
}

// A more urgent request takes the place of the least urgent [_abort_on_queued_limit].
bool SglangPlanner::IsQueueFull(RequestId id) {
  const std::optional<std::int64_t> most = config().sglang.max_queued_requests;
  if (!most || std::cmp_less(queue_.size(), *most) || rank_.role != Role::kWhole) return false;
  const SglangQueue::Place last = queue_.LeastUrgent();
  if (UrgencyOf(id) >= last.urgency) return true;
  turned_away_.push_back(&queue_.At(last));
  queue_.Leave(last);
  return false;
}

// The scheduler reads arrivals only between steps, so a full queue turns nobody away before then.
void SglangPlanner::DismissTurnedAway() {
  for (SglangRequest* request : turned_away_) {
    Dismiss(*request, request->generated() > 0 ? Status::kTruncated : Status::kRejected,
            Reason::kPolicy);
  }
  turned_away_.clear();
}

void SglangPlanner::PollTransfers() {
  DismissTurnedAway();
  copier_.Poll(now());
}

// --- Planning [get_next_batch_to_run]

void SglangPlanner::Schedule(StepPlan& plan) {
  if (std::exchange(has_chunk_to_stash_, false)) {
    batch_is_full_ = false;
    if (chunked_ != nullptr) cache_.Checkpoint(chunked_->sequence(), chunked_->extend_end);
  }
  MergeLastPrefill();
  if (!ShouldDeferPrefill() && GetNewBatchPrefill(plan)) {
    prefill_deferrals_ = config().sglang.prefill_decode_interval;
  } else if (!batch_.empty()) {
    UpdateRunningBatch(plan);
    // Its last request was aborted, and no step in flight will lead to another plan.
    if (batch_.empty() && plans_.size() == 1) GetNewBatchPrefill(plan);
  }
  copier_.StartForStep(plan);
}

void SglangPlanner::MergeLastPrefill() {
  if (batch_.empty() || std::exchange(was_mixed_, false)) batch_is_full_ = false;
  for (SglangRequest* request : launched_) batch_.Add(*request);
  launched_.clear();
}

// [_should_defer_prefill]
bool SglangPlanner::ShouldDeferPrefill() {
  if (batch_.empty()) prefill_deferrals_ = 0;
  if (prefill_deferrals_ == 0) return false;
  --prefill_deferrals_;
  return true;
}

// Whether GetNewBatchPrefill would get as far as the queue.
bool SglangPlanner::HasPassToMake() const {
  if (chunked_ != nullptr) return true;
  if (queue_.empty()) return false;
  if (priority_ && priority_->preemption_threshold) return true;
  const bool stays_full = batch_is_full_ && !cache_.tree().Uses(kWindowPool);
  return !stays_full && rows() < config().scheduler.max_num_seqs;
}

// [_get_new_batch_prefill_raw]
bool SglangPlanner::GetNewBatchPrefill(StepPlan& plan) {
  if (cache_.tree().Uses(kWindowPool) || (priority_ && priority_->preemption_threshold) ||
      rank_.role == Role::kPrefill) {
    batch_is_full_ = false;
  }
  if (!HasPassToMake()) return false;
  queue_.Arrange();
  adder_.BeginPass(plan, ratio_.After(decode_steps()), mixes_chunks_ ? batch_.size() : 0);
  if (chunked_ != nullptr &&
      !adder_.AddChunked(*chunked_, queue_.ChunkLimit(*chunked_, *adder_.chunk_tokens_left()))) {
    NoteShortage(*chunked_, adder_.short_pool());
    if (!IsAlone(1)) return false;  // nobody passes it
    Dismiss(*chunked_, Status::kRejected, Reason::kPool);
  }
  if (has_own_rule_ || queue_.empty() || gate_.BeginPass()) AdmitWaiting(plan);
  for (SglangRequest* request : preempted_) Requeue(*request);
  preempted_.clear();
  if (adder_.chunks().empty()) return false;
  LaunchPrefill(plan);
  return true;
}

void SglangPlanner::AdmitWaiting(StepPlan& plan) {
  for (auto place = queue_.First(); place; place = queue_.After(*place)) {
    if (adder_.State() == PrefillAdder::Result::kStepFull) return;
    SglangRequest& request = queue_.At(*place);
    if (rows() >= config().scheduler.max_num_seqs) {
      batch_is_full_ = true;
      if (cache_.AreStatesSpokenFor(config().scheduler.max_num_seqs)) {
        NoteShortage(request, kStatePool);
      }
    }
    if (batch_is_full_ && !PreemptToSchedule(request, plan)) return;
    if (!Offer(request, *place)) return;
  }
}

// Returns whether the pass goes on.
bool SglangPlanner::Offer(SglangRequest& request, const SglangQueue::Place& place) {
  using Result = PrefillAdder::Result;
  rank_.run.Pulse();
  const Result result = adder_.AddOne(request);
  if (request.running) {
    queue_.Leave(place);
    eviction_->OnStart(request.id);
  }
  Verdict verdict = result == Result::kAsked ? adder_.verdict() : Verdict::Defer();
  if (result == Result::kNoRoom) {
    batch_is_full_ = has_own_rule_ && (!adder_.chunks().empty() || !batch_.empty());
    if (request.running) return false;
    NoteShortage(request, adder_.short_pool());
    gate_.ExplainWait(request.id, adder_.short_pool() == kFullPool
                                      ? "its prompt and its cap do not fit beside what running "
                                        "requests may still generate"
                                      : "the pool of windows or states has no room for it");
    // SGLang would wait for ever.
    if (IsAlone(0)) verdict = Verdict::TooLarge();
  }
  if (verdict.action == Verdict::Action::kReject) {
    queue_.Leave(place);
    Dismiss(request, Status::kRejected, verdict.too_large ? Reason::kPool : Reason::kPolicy);
  } else if (result == Result::kAsked && verdict.action == Verdict::Action::kDefer) {
    gate_.Defer(verdict);
  }
  return result == Result::kContinue || verdict.action != Verdict::Action::kDefer;
}

// Retracts the least urgent, if giving up what they may still generate makes room
// [preempt_to_schedule].
bool SglangPlanner::PreemptToSchedule(const SglangRequest& request, StepPlan& plan) {
  if (!priority_ || !priority_->preemption_threshold) return false;
  std::vector<SglangRequest*> victims;
  for (SglangRequest* running : batch_.requests()) {
    if (running->urgency - request.urgency > *priority_->preemption_threshold) {
      victims.push_back(running);
    }
  }
  std::ranges::sort(victims, std::greater(), [](const SglangRequest* running) {
    return std::pair(running->urgency, running->joined);
  });
  PrefillBudget& budget = adder_.budget();
  const TokenCount needed = request.seen_tokens - request.last_hit + request.counted_output();
  double lacking = static_cast<double>(needed) - budget.remaining();
  std::size_t count = 0;
  while (count < victims.size() && (count == 0 || lacking > 0)) {
    lacking -= budget.ExpectedOutput(*victims[count++]);
  }
  if (count == 0 || lacking > 0) return false;

  victims.resize(count);
  std::ranges::sort(victims, {}, &SglangRequest::row);
  for (SglangRequest* victim : victims) {
    budget.Release(*victim);
    Retract(*victim, request.id, plan);
    preempted_.push_back(victim);
  }
  batch_is_full_ = true;
  return true;
}

void SglangPlanner::LaunchPrefill(StepPlan& plan) {
  adder_.PrepareForExtend();
  copier_.CountSavedPrefill(adder_.chunks());
  was_mixed_ = mixes_chunks_ && !batch_.empty() && MixWithRunning(plan);

  // The rows of a mixed step's prompts come before those that were decoding.
  std::int64_t& counter = was_mixed_ ? first_row_ : last_row_;
  const auto count = std::ssize(adder_.chunks());
  counter += was_mixed_ ? -count : count;
  std::int64_t row = was_mixed_ ? counter : counter - count + 1;
  TokenCount tokens = was_mixed_ ? batch_.size() : 0;
  chunked_ = nullptr;
  for (const PrefillAdder::Chunk& chunk : adder_.chunks()) {
    chunk.request->row = chunk.request->earlier_row = row++;
    tokens += chunk.end - chunk.begin;
    if (chunk.rest() > 0) {
      chunked_ = chunk.request;
    } else if (rank_.role != Role::kPrefill) {
      launched_.push_back(chunk.request);
    }
  }
  has_chunk_to_stash_ = chunked_ != nullptr;
  queue_.CountPrefill(tokens);
}

// [mix_with_running]
bool SglangPlanner::MixWithRunning(StepPlan& plan) {
  if (batch_.BeginRound()) batch_is_full_ = false;
  if (batch_.empty() || !batch_.CheckDecodeMemory()) return false;
  ratio_.Hold(decode_steps());
  batch_.PrepareForDecode(plan);

  return true;
}

// [update_running_batch]
void SglangPlanner::UpdateRunningBatch(StepPlan& plan) {
  const bool some_finish = batch_.BeginRound();
  if (some_finish) batch_is_full_ = false;
  if (batch_.empty()) return;
  if (!batch_.CheckDecodeMemory()) {
    if (some_finish) return;  // they are about to make room
    RetractDecode(plan);
    if (batch_.empty()) return;
  }
  batch_.PrepareForDecode(plan);
}

// The survivors stay in the order of retraction [retract_decode].
void SglangPlanner::RetractDecode(StepPlan& plan) {
  std::vector<SglangRequest*> survivors = RetractionOrder();
  do {
    SglangRequest& victim = *survivors.back();
    survivors.pop_back();
    NoteShortage(victim,
                 cache_.slots(kFullPool).free == cache_.free_tokens() ? kFullPool : kWindowPool);
    if (survivors.empty()) {
      Dismiss(victim, Status::kTruncated, Reason::kPool);
      break;
    }
    Retract(victim, survivors.front()->id, plan);
    preempted_.push_back(&victim);
  } while (!batch_.CheckDecodeMemory());

  TokenCount expected;
  TokenCount caps = 1;
  for (SglangRequest* survivor : survivors) {
    expected += survivor->generated() + NewTokenRatio::kRetractionSlack;
    caps += survivor->max_new_tokens;
    survivor->earlier_row = std::exchange(survivor->row, ++last_row_);
    if (survivor->open_steps > 0) settles_by_earlier_rows_ = true;
  }
  batch_.Sort();
  ratio_.Set(std::min(1.0, static_cast<double>(expected) / static_cast<double>(caps)),
             decode_steps() + (batch_.empty() ? 0 : 1));
  for (SglangRequest* request : preempted_) Requeue(*request);
  preempted_.clear();
}

// The first victim comes last. Ties go by the shortest output, the longest prompt and the last row
// [decode_retraction_order].
std::vector<SglangRequest*> SglangPlanner::RetractionOrder() const {
  std::vector<SglangRequest*> order(batch_.requests().begin(), batch_.requests().end());
  std::ranges::sort(order, {}, [&](const SglangRequest* request) {
    const VictimFacts facts = {
        .admission = request->admission,
        .priority = priority_ ? request->urgency : rank_.run.trace.requests[request->id].priority,
        .generated = request->generated(),
        .prompt = request->prompt};
    return std::tuple(victim_.key(facts), ByLeastGenerated(facts), request->row);
  });
  return order;
}

// It keeps its output but for the token in flight, and nothing more of it is cached
// [RequestRetirer.retract].
void SglangPlanner::Retract(SglangRequest& victim, RequestId needed_by, StepPlan& plan) {
  StopRunning(victim);
  cache_.MakeRoom(batch_.size() * NewTokenRatio::kRetractionSlack);
  requests_.Preempt(victim, needed_by, plan, /*loses_output=*/true);
  victim.last_hit = victim.chunks = 0;
}

void SglangPlanner::StopRunning(SglangRequest& request) {
  if (batch_.Remove(request) || std::erase(launched_, &request) > 0) batch_is_full_ = false;
  if (chunked_ == &request) chunked_ = nullptr;
  cache_.Release(request.holding);
}

void SglangPlanner::NoteShortage(const SglangRequest& request, PoolKind pool) {
  if (!std::exchange(store_.Find(request.id)->was_short, true)) ++activity_.pools[pool].shortages;
}

// --- Settling [process_batch_result]

void SglangPlanner::UpdateFromOutput(StepPlan& plan) {
  if (!plan.has_work()) return;
  last_settled_ = now();
  const bool is_mixed = plan.is_decode_round && plan.load.prefills;
  const auto row = std::exchange(settles_by_earlier_rows_, false) ? &SglangRequest::earlier_row
                                                                  : &SglangRequest::row;
  const auto row_of = [row](const StepPlan::Entry& entry) { return AsSglang(*entry.request).*row; };
  if (plan.entries.size() > 1) std::ranges::sort(plan.entries, {}, row_of);
  for (const auto& [entered, work] : plan.entries) {
    SglangRequest& request = AsSglang(*entered);
    if (!request.running) {  // it has ended, or been retracted, since this step was planned
      request.Settle(work);
      EraseIfDone(request);
      continue;
    }
    if (is_mixed && work.sampled > 0) batch_.TrackStates(request);
    // With speculation, slots count as its own once their tokens are accepted.
    const TokenCount committed =
        work.sampled > 1 ? request.num_tokens + work.accepted - 1 : request.computed;
    requests_.Settle(request, work, now());
    if (work.sampled == 0) continue;
    if (is_mixed) batch_.TrackStates(request, /*saves=*/false);
    if (request.finished()) {
      Finish(request, committed);
      continue;
    }
    if (request.num_tokens == request.extend_end + 1) {
      request.seen_tokens = request.num_tokens;
      cache_.Checkpoint(request.sequence(), request.extend_end);
    }
    batch_.TryFastForward(request);
  }
  copier_.StartWrites(now());
  for (const PoolKind pool : kPoolKinds) {
    activity_.pools[pool].evicted_slots = cache_.evictor().evicted(pool);
  }
}

// Under overlap, a request that ends before its cap has begun a step for its last token too.
void SglangPlanner::Finish(SglangRequest& request, TokenCount committed) {
  batch_.TrackStates(request);
  const TokenCount kept = request.prompt + std::min(request.generated(), request.max_new_tokens);
  cache_.SaveFinished(request.sequence(), std::min(committed, kept));
  if (request.is_placeholder) {
    Dismiss(request, Status::kRejected, Reason::kMaxModelLen);
    return;
  }
  StopRunning(request);
  requests_.Finish(request, now());
  EraseIfDone(request);
}

void SglangPlanner::Abort(RequestId id, Status status, Reason reason) {
  SglangRequest& request = RequestOf(id);
  if (!request.running) queue_.Leave(queue_.Find(id, request.urgency));
  Dismiss(request, status, reason);
}

void SglangPlanner::Dismiss(SglangRequest& request, Status status, Reason reason) {
  if (request.running) StopRunning(request);
  if (request.is_placeholder) {
    status = Status::kRejected;
    if (reason == Reason::kMaxModelLen) reason = WhyTooLong();
  }
  if (status == Status::kTruncated) rank_.run.outcomes[request.id].finish = now();
  requests_.Dismiss(request.id, &request, status, reason, now());
  EraseIfDone(request);
}

void SglangPlanner::EraseIfDone(SglangRequest& request) {
  if (request.ended && request.open_steps == 0 && !request.holding.is_parked) store_.Erase(request);
}

// --- What the clock, routers and policies ask

Planner::SkipLimits SglangPlanner::LimitSkip() {
  if (!launched_.empty() || was_mixed_ || batch_.empty() || prefill_deferrals_ > 0 ||
      HasPassToMake() || !copier_.is_quiet()) {
    return {};
  }
  const std::int64_t pages = batch_.PagesBeforeEviction();
  return {.steps = pages < 0 ? 0 : reader_.LinearSteps(), .takes = pages};
}

void SglangPlanner::BookSkip(SkippedSteps& skip) {
  reader_.ReadSlopes(decoders_, skip);
  cache_.TakeTokens(decoders_.outlook().takes[skip.size() - 1] * cache_.page_size());
}

Blocks SglangPlanner::capacity() const {
  return cache_.slots(kFullPool).capacity / cache_.page_size();
}

Blocks SglangPlanner::available() const {
  return cache_.slots(kFullPool).available() / cache_.page_size() - adder_.pages_promised();
}

BlockCount SglangPlanner::BlocksOf(const ActiveRequest& request, TokenCount tokens) const {
  return cache_.PagesOf(AsSglang(request).holding, tokens);
}

BlockCount SglangPlanner::ParkedBlocks() const {
  BlockCount pages;
  for (const RadixHolding* holding : cache_.parked()) pages += cache_.PagesOf(*holding, 0);
  return pages;
}

const Path* SglangPlanner::PathOf(RequestId id) const {
  const SglangRequest* request = store_.Find(id);
  return request != nullptr ? &request->path.path() : nullptr;
}

FleetView::Overlap SglangPlanner::CachedPrefix(const Path& path, TokenCount prompt) {
  const TokenCount gpu = cache_.Peek(path, prompt - 1, /*host_counts=*/false);
  if (cache_.hicache() == nullptr) return {.gpu = gpu};
  return {.gpu = gpu, .host = cache_.Peek(path, prompt - 1, /*host_counts=*/true) - gpu};
}

void SglangPlanner::FailStuck() {
  const std::optional<SglangQueue::Place> first = queue_.First();
  if (first) gate_.FailNeverAdmitted(queue_.At(*first));
  Fail("SGLang's scheduler can make no progress with %d requests; enlarge the pool",
       running() + waiting());
}

}  // namespace kvsim::internal
