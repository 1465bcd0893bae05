#include "engine/planner/sglang/prefill_adder.h"

#include <algorithm>
#include <cassert>

namespace kvsim::internal {

PrefillAdder::PrefillAdder(const Context& context)
    : context_(context), config_(context.engine.config()), cache_(context.cache) {}

void PrefillAdder::BeginPass(StepPlan& plan, double ratio, TokenCount decodes) {
  plan_ = &plan;
  budget_.emplace(cache_, context_.batch, ratio, context_.ignores_eos, decodes);
  input_tokens_ = config_.sglang.max_prefill_tokens - decodes;
  if (config_.scheduler.chunked_prefill) {
    chunk_tokens_ = config_.scheduler.max_num_batched_tokens - decodes;
    input_tokens_ = std::max(input_tokens_, *chunk_tokens_);
  }
  chunks_.clear();
  lengths_to_hold_.clear();
  slots_to_take_ = 0;
  states_to_take_ = 0;
  has_unfinished_ = false;
}

PrefillAdder::Result PrefillAdder::State() {
  if (context_.policy == nullptr) {
    if (const std::optional<PoolKind> pool = budget_->Exhausted()) return NoRoomIn(*pool);
  }
  return input_tokens_ <= 0 || chunk_tokens_.value_or(1) <= 0 ? Result::kStepFull
                                                              : Result::kContinue;
}

// A prefill saves one state only. So if the step would end the prompt, or nearly, it is cut where
// the prompt forks from the tree, and saves the state there [_mamba_branch_cut].
std::optional<TokenCount> PrefillAdder::ForkCut(const SglangRequest& request, TokenCount fork,
                                                TokenCount begin,
                                                std::optional<TokenCount> chunk_limit) const {
  const TokenCount grid = cache_.state_grid();
  const TokenCount end = request.num_tokens;
  if (grid == 0 || fork <= begin || end - fork < grid || (fork - begin) % grid != 0 ||
      (chunk_limit && end - begin - *chunk_limit >= grid)) {
    return std::nullopt;
  }
  return fork - begin;
}

bool PrefillAdder::AddChunked(SglangRequest& request, std::optional<TokenCount> limit) {
  const TokenCount begin = request.computed;
  const TokenCount rest = request.num_tokens - begin;
  TokenCount room = budget_->RoomForChunk();
  if (context_.policy != nullptr) {
    room = cache_.available_tokens() + request.holding.allocated - begin;
  }
  TokenCount tokens = std::min(chunk_tokens_.value_or(rest), room);
  if (tokens <= 0) {
    const bool has_full =
        context_.policy ? cache_.slots(kFullPool).available() > 0 : budget_->remaining() >= 1;
    short_pool_ = has_full ? kWindowPool : kFullPool;
    return false;
  }
  tokens = std::min(tokens, limit.value_or(kNever));
  const std::optional<TokenCount> cut = ForkCut(request, request.holding.state_fork, begin, tokens);
  tokens = std::min(cut.value_or(tokens), rest);
  lengths_to_hold_.push_back(begin + tokens);
  Commit({&request, begin, begin + tokens}, limit || cut);
  return true;
}

PrefillAdder::Result PrefillAdder::AddOne(SglangRequest& request) {
  const RadixMatch match = cache_.Match(request.path, request.num_tokens - 1);
  request.last_hit = match.gpu_tokens();
  request.seen_tokens = request.num_tokens;
  cache_.CopyState(match, request.holding);
  Result result = Result::kStepFull;
  if (std::ssize(chunks_) < config_.sglang.prefill_max_requests.value_or(kNever)) {
    const std::int64_t available = cache_.slots(kFullPool).available();
    const std::optional<TokenCount> window_left = cache_.WindowLeftByLoad(match);
    const RadixLock lock = cache_.tree().Lock(match.gpu_node);
    const TokenCount idle = available - cache_.slots(kFullPool).available();
    result = AddLocked(request, match, {idle, window_left});
    cache_.tree().Unlock(lock);
  }
  if (request.running) return State();
  cache_.DropState(request.holding);
  return result;
}

PrefillAdder::Result PrefillAdder::AddLocked(SglangRequest& request, const RadixMatch& looked_up,
                                             const Unlocked& unlocked) {
  Start start;
  Result result = Select(request, looked_up, /*with_host=*/true, start);
  if (result == Result::kContinue) result = Ask(request, looked_up, start, unlocked);
  if (result != Result::kContinue) return result;

  RadixMatch match = looked_up;
  if (match.needs_load()) {
    const HostLock lock = cache_.tree().LockOnHost(match.best_node);
    cache_.LoadBack(match, request.holding);
    cache_.tree().UnlockOnHost(lock);
    if (match.gpu_tokens() < start.hit) {
      TakeBackAdmission(request);
      result = Select(request, match, /*with_host=*/false, start);
      if (result == Result::kContinue)
        result = Ask(request, {match.gpu_node}, start, {unlocked.idle});
      if (result != Result::kContinue) return result;
    }
  }
  const TokenCount hit = match.gpu_tokens();
  const TokenCount end = std::min(hit + start.tokens, request.num_tokens);
  const TokenCount reserved = looked_up.gpu_tokens() + verdict_.blocks * cache_.page_size();
  cache_.Attach(looked_up, match.gpu_node, request.holding);
  context_.requests.Admit(request, hit, hit - looked_up.gpu_tokens(), plan_->start,
                          context_.engine);
  states_to_take_ += cache_.state_slots_per_request() - request.holding.state_slots;
  lengths_to_hold_.push_back(std::max(end, reserved));
  Commit({&request, hit, end, hit - looked_up.gpu_tokens()}, start.cuts_at_fork);
  return Result::kContinue;
}

// [_select_prefill_admission]
PrefillAdder::Result PrefillAdder::Select(const SglangRequest& request, const RadixMatch& match,
                                          bool with_host, Start& start) {
  const TokenCount hit = with_host ? match.tokens() : match.gpu_tokens();
  const TokenCount uncached = request.num_tokens - hit;
  const TokenCount paged = PagedSlots(uncached, cache_.page_size());
  std::optional<TokenCount> cut;
  if (!has_unfinished_) cut = ForkCut(request, cache_.StateFork(match), hit, chunk_tokens_);
  std::optional<TokenCount> limit = cut ? cut : chunk_tokens_;
  if (context_.policy == nullptr) {
    const TokenCount host_window = with_host ? match.host_window_tokens : TokenCount();
    if (const auto pool = budget_->Check({request, match, uncached, host_window}, chunks_, limit)) {
      return NoRoomIn(*pool);
    }
  }
  if (!chunk_tokens_ && !chunks_.empty() && paged >= input_tokens_) return Result::kStepFull;

  start = {.hit = hit, .tokens = uncached, .cuts_at_fork = cut.has_value()};
  if (!limit || paged <= *limit) return Result::kContinue;
  if (has_unfinished_ || *limit < cache_.page_size()) return Result::kStepFull;
  start.tokens = WholePages(*limit, cache_.page_size());
  return Result::kContinue;
}

// Asks the policy, if there is one. It counts pages of the full pool, so the other pools are
// checked here. SGLang's own rule leaves states to its limit on running requests, and does not see
// that a load also locks what the GPU has of the window at its end. Where that overdraws the pool,
// SGLang fails as it allocates, and here the request waits.
PrefillAdder::Result PrefillAdder::Ask(const SglangRequest& request, const RadixMatch& match,
                                       const Start& start, const Unlocked& unlocked) {
  const TokenCount page = cache_.page_size();
  const TokenCount idle = unlocked.idle;
  const auto pages_for = [&](TokenCount length) {
    return (PagedSlots(length, page) - match.gpu_tokens() + idle) / page;
  };
  verdict_ = Verdict::Admit();
  // A load also brings within the hit the tokens whose window alone was missing.
  const TokenCount hit = unlocked.window_left ? match.best_node->end : start.hit;
  const TokenCount chunk = PagedSlots(std::min(start.tokens, request.num_tokens - hit), page);
  if (const auto pool = Lacks(request, match, chunk, unlocked.window_left)) return NoRoomIn(*pool);
  if (context_.policy == nullptr) return Result::kContinue;

  Candidate candidate = {context_.requests.ViewOf(request), start.hit, start.tokens};
  candidate.hit_blocks = match.gpu_tokens() / page;
  candidate.idle_hit_blocks = idle / page;
  candidate.chunk_need = pages_for(start.hit + start.tokens);
  candidate.prompt_need = pages_for(request.num_tokens);
  slots_to_take_ -= idle;  // to the policy, the hit is not locked yet
  verdict_ = context_.policy->Admit(candidate);
  slots_to_take_ += idle;
  if (verdict_.action != Verdict::Action::kAdmit) return Result::kAsked;
  const TokenCount reserved = match.gpu_tokens() + verdict_.blocks * page - start.hit;
  const std::optional<PoolKind> lacking = Lacks(request, match, reserved, unlocked.window_left);
  if (!lacking) return Result::kContinue;
  TakeBackAdmission(request);
  return NoRoomIn(*lacking);
}

void PrefillAdder::TakeBackAdmission(const SglangRequest& request) const {
  if (context_.policy != nullptr) context_.policy->TakeBack(context_.requests.ViewOf(request));
}

std::optional<PoolKind> PrefillAdder::Lacks(const SglangRequest& request, const RadixMatch& match,
                                            TokenCount slots,
                                            std::optional<TokenCount> window_left) const {
  const std::int64_t states = states_to_take_ + cache_.state_slots_per_request() -
                              request.holding.state_slots + (match.state_on_host ? 1 : 0);
  if (states > cache_.slots(kStatePool).available()) return kStatePool;
  if (slots <= 0 || !cache_.tree().Uses(kWindowPool)) return std::nullopt;
  const TokenCount available = window_left.value_or(cache_.slots(kWindowPool).available());
  if (slots_to_take_ + slots > available) return kWindowPool;
  return std::nullopt;
}

// [_update_prefill_budget]
void PrefillAdder::Commit(const Chunk& chunk, bool commits_rest) {
  SglangRequest& request = *chunk.request;
  const TokenCount tokens = chunk.end - chunk.begin;
  const TokenCount charge = PagedSlots(tokens, cache_.page_size());
  budget_->Reserve(chunk, chunk_tokens_, commits_rest);
  input_tokens_ -= charge;
  if (chunk_tokens_) *chunk_tokens_ -= charge;
  slots_to_take_ += cache_.SlotsToGrow(request.holding, lengths_to_hold_.back());
  has_unfinished_ = has_unfinished_ || chunk.rest() > 0;
  request.extend_end = request.tracked_to = chunk.end;
  chunks_.push_back(chunk);
  plan_->Add(request, context_.sampler.Step(request, tokens));
}

void PrefillAdder::PrepareForExtend() {
  const TokenCount page = cache_.page_size();
  TokenCount wanted = page > 1 ? std::ssize(chunks_) * page.value() : 0;
  for (const auto& [request, begin, end, loaded] : chunks_) {
    wanted += end - begin;
    // Without the tree, an earlier chunk's window goes now; under overlap, once it has settled.
    if (!cache_.shares_prefixes() && !config_.scheduler.async_scheduling) {
      cache_.RetireWindow(request->holding, begin);
    } else if (!cache_.shares_prefixes() && request->chunks >= 2) {
      cache_.RetireWindow(request->holding, begin - config_.scheduler.max_num_batched_tokens);
    }
    ++request->chunks;
  }
  cache_.MakeRoomForStates(states_to_take_);
  cache_.MakeRoom(std::max(wanted, slots_to_take_));
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    const auto& [request, begin, end, loaded] = chunks_[i];
    cache_.TakeStates(request->holding);
    cache_.Grow(request->holding, lengths_to_hold_[i]);
    cache_.TrackPrefill(request->holding, begin, end, request->num_tokens);
  }
  slots_to_take_ = 0;
}

}  // namespace kvsim::internal
