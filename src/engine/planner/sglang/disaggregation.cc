#include "engine/planner/sglang/disaggregation.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/transfer/prompt_transfer.h"

namespace kvsim::internal {
namespace {

// A decode rank leaves this much room for each request that it has taken in.
constexpr TokenCount kReservedDecodeTokens = 512;

// The tokens whose slots are filled elsewhere: a prompt, or all that a retracted request computed.
TokenCount FilledElsewhere(const SglangRequest& request) {
  return std::max(request.prompt, request.num_tokens - 1);
}

}  // namespace

void DisaggregatedPlanner::Park(SglangRequest& request) {
  cache_.Park(request.holding);
  batch_.NoteHolding(request);
}

void DisaggregatedPlanner::TakeParked(SglangRequest& request) {
  cache_.Preallocate(request.holding, FilledElsewhere(request));
  batch_.NoteHolding(request);
}

void DisaggregatedPlanner::ReleaseParked(SglangRequest& request) {
  cache_.Release(request.holding);
  batch_.NoteHolding(request);
}

// --- The prefill side

void SglangPrefillPlanner::Finish(SglangRequest& request, TokenCount committed) {
  cache_.Checkpoint(request.sequence(), committed);
  if (requests_.Finish(request, now())) {
    Park(request);
    return;
  }
  cache_.Release(request.holding);
  EraseIfDone(request);
}

void SglangPrefillPlanner::PollTransfers() {
  SglangPlanner::PollTransfers();
  while (network_.next_end(rank_.index) <= now()) {
    SglangRequest& request = *store_.Find(network_.PopEnded(rank_.index));
    ReleaseParked(request);
    EraseIfDone(request);
  }
}

SimTime SglangPrefillPlanner::NextTransferEnd() const {
  return std::min(SglangPlanner::NextTransferEnd(), network_.next_end(rank_.index));
}

// --- The decode side

void SglangDecodePlanner::PollTransfers() {
  while (network_.next_end(rank_.index) <= now()) network_.PopEnded(rank_.index);
}

// [process_decode_queue, get_next_disagg_decode_batch_to_run]
void SglangDecodePlanner::Schedule(StepPlan& plan) {
  std::int64_t epoch = 0;
  do {  // a request may end here, with no step, and leave its room to the next
    epoch = requests_.epoch();
    ResumeRetracted();
    if (retracted_.empty()) Preallocate(plan);
    JoinBatch(plan);
    if (!batch_.empty()) UpdateRunningBatch(plan);
  } while (running() == 0 && epoch != requests_.epoch());
}

// [move_resumed]
void SglangDecodePlanner::ResumeRetracted() {
  while (!retracted_.empty()) {
    SglangRequest& request = *retracted_.front();
    const Verdict verdict = Judge(request);
    if (verdict.action == Verdict::Action::kAdmit) {
      TakeParked(request);
      incoming_.push_back({&request, now()});
    } else if (verdict.action == Verdict::Action::kReject) {
      Dismiss(request, Status::kTruncated, verdict.too_large ? Reason::kPool : Reason::kPolicy);
    } else {
      return;
    }
    retracted_.pop_front();
  }
}

// [pop_preallocated]
void SglangDecodePlanner::Preallocate(StepPlan& plan) {
  for (auto place = queue_.First(); place; place = queue_.After(*place)) {
    SglangRequest& request = queue_.At(*place);
    const Verdict verdict = Judge(request);
    if (verdict.action == Verdict::Action::kDefer) return;
    if (verdict.action == Verdict::Action::kSkip) continue;
    queue_.Leave(*place);
    if (verdict.action == Verdict::Action::kReject) {
      network_.Decline(request.id, rank_.index, now());
      Dismiss(request, Status::kRejected, verdict.too_large ? Reason::kPool : Reason::kPolicy);
      continue;
    }
    TakeParked(request);
    const RadixHolding& holding = request.holding;
    const ByteCount bytes = holding.allocated * pools_.full.slot_bytes +
                            holding.own_window_slots() * pools_.window.slot_bytes +
                            pools_.state.slot_bytes;
    incoming_.push_back(
        {&request, PullPrompt(rank_, request.id, bytes, now(), activity_.transfers)});
    plan.has_moved_blocks = true;
  }
}

// There must be room for the reserves, and for any one request to reach its cap if all the others
// were retracted [_allocatable_token_budgets, _required_admission_tokens].
Verdict SglangDecodePlanner::Judge(const SglangRequest& request) {
  const std::int64_t taken_in = batch_.size() + std::ssize(incoming_);
  const TokenCount length = FilledElsewhere(request);
  const TokenCount slots = PagedSlots(length, cache_.page_size());
  std::optional<PoolKind> lacking = cache_.LacksForPreallocation(length);
  if (!lacking && taken_in > 0 && has_own_rule()) {
    TokenCount retractable;
    TokenCount longest;
    for (const SglangRequest* running : batch_.requests()) {
      retractable += running->prompt + batch_.Generated(*running);
      longest = std::max(longest, running->prompt + running->counted_output());
    }
    const TokenCount kept =
        std::max<TokenCount>(taken_in * kReservedDecodeTokens, longest - retractable);
    const TokenCount needed =
        std::max(slots + kReservedDecodeTokens, length + request.counted_output() - retractable);
    if (needed + kept > cache_.slots(kFullPool).free) lacking = kFullPool;
  }
  if (lacking) {
    NoteShortage(request, *lacking);
    return running() + incoming_.size() == 0 ? Verdict::TooLarge() : Verdict::Defer();
  }
  if (taken_in >= config().scheduler.max_num_seqs) return Verdict::Defer();
  if (has_own_rule()) return Verdict::Admit();

  Candidate candidate = {requests_.ViewOf(request), length - 1, 1};
  candidate.chunk_need = candidate.prompt_need = slots / cache_.page_size();
  const Verdict verdict = gate_.Admit(candidate);
  if (verdict.action == Verdict::Action::kDefer) gate_.Defer(verdict);
  return verdict;
}

// [get_new_prebuilt_batch]
void SglangDecodePlanner::JoinBatch(const StepPlan& plan) {
  for (auto next = incoming_.begin(); next != incoming_.end();) {
    SglangRequest& request = *next->request;
    if (next->ready > now() || request.open_steps > 0) {
      ++next;
      continue;
    }
    next = incoming_.erase(next);
    cache_.Unpark(request.holding);
    requests_.Admit(request, request.num_tokens - 1, request.num_tokens - 1, plan.start, *this);
    if (request.generated() == 0) {
      const Work first_token = sampler_.Step(request, 1);
      request.Schedule(first_token);
      requests_.Settle(request, first_token, now());
    }
    request.extend_end = request.tracked_to = request.computed;
    request.row = ++last_row_;
    if (request.finished()) {
      Finish(request, request.computed);
    } else {
      batch_.Add(request);
    }
  }
  gate_.TellDepartures();
}

void SglangDecodePlanner::Abort(RequestId id, Status status, Reason reason) {
  SglangRequest& request = RequestOf(id);
  if (network_.IsOffered(id)) network_.Decline(id, rank_.index, now());
  if (std::erase_if(incoming_, [&](const Incoming& in) { return in.request == &request; }) > 0) {
    ReleaseParked(request);
  } else if (std::erase(retracted_, &request) == 0) {
    SglangPlanner::Abort(id, status, reason);
    return;
  }
  Dismiss(request, status, reason);
}

Planner::SkipLimits SglangDecodePlanner::LimitSkip() {
  const auto has_come = [&](const Incoming& in) { return in.ready <= now(); };
  if (!queue_.empty() || !retracted_.empty() || std::ranges::any_of(incoming_, has_come)) return {};
  return SglangPlanner::LimitSkip();
}

}  // namespace kvsim::internal
