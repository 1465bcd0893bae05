#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/active_request.h"
#include "engine/core/request_table.h"
#include "engine/core/sampler.h"
#include "engine/core/step_plan.h"
#include "engine/fast_forward/accepted_drafts.h"
#include "engine/fast_forward/round_counts.h"
#include "engine/fast_forward/visit_wheel.h"
#include "kvsim/paging.h"

namespace kvsim::internal {

// Running requests that only decode. Each does the same in every decode round, so it is left alone
// and counts only in sums. Its planner says how far that can go; it then gets the request back,
// advanced by Progress's own arithmetic, as if it had planned every step.
class SteadyDecoders {
 public:
  // When a decode round is planned, this many earlier ones are open.
  struct OpenRounds {
    int fewest = 0;
    int most = 0;
  };

  // A request's share of the ledger's sums, which is linear in its computed tokens up to `until`.
  struct Line {
    TokenCount computed;
    Lengths lengths;  // with that many computed
    Lengths per_token;
    TokenCount until = kNever;
  };

  // The planner visits a request in the first round that passes one of these.
  struct NextVisit {
    TokenCount room = kNever;     // its computed tokens, with that round's, are above this
    TokenCount settled = kNever;  // its settled tokens have reached this
  };

  // The table of a request whose blocks are only counted. Without drafts, its tokens tell as much.
  struct Counted {
    TokenCount room;      // the most computed tokens for which it need not grow
    TokenCount computed;  // just after its latest step was planned
    bool fills = false;   // its takes count as fills too. REQUIRES: there are no drafts
  };

  // Totals over the coming rounds, each up to and including the round at its index.
  struct Outlook {
    std::vector<std::int64_t> takes;  // as takes() counts them
    std::vector<std::int64_t> fills;  // if has_fills()
    // With speculation.
    std::vector<std::int64_t> reaches;
    std::vector<std::int64_t> drafts;  // computed, less those rejected; each adds per_draft()
  };

  // `block_size` is that of the requests whose blocks are only counted.
  // REQUIRES: with speculation every step is a decode round.
  SteadyDecoders(RequestTable& requests, OpenPlans& plans, const Sampler& sampler, OpenRounds open,
                 TokenCount block_size);

  std::int64_t count() const { return count_; }
  TokenCount tokens() const { return count_ * sampler_.decode_tokens(); }  // in each round
  Lengths lengths() const { return lengths_; }
  Lengths per_token() const { return per_token_; }  // if each gains one
  // Their part of the latest round's load.
  StepLoad load() const {
    return {.tokens = tokens(),
            .context = lengths_.computed,
            .cache_bytes = lengths_.logical,
            .decodes = count_ > 0,
            .sequences = count_};
  }
  std::int64_t rounds() const { return planned_; }
  std::int64_t settled_rounds() const { return settled_; }
  // Whether no round has settled since the latest was planned.
  bool is_round_fresh() const { return is_round_fresh_; }
  // None of them was admitted later than this.
  std::int64_t newest_admission() const { return newest_admission_; }

  // --- Requests

  // As far as the layers' logical bytes are linear.
  static Line LineOf(const Paging& paging, TokenCount computed);

  // Whether it may be added. Ask just after one of its steps has settled.
  bool IsSteady(const ActiveRequest& request) const {
    return request.running && !request.in_prefill && request.stale_steps == 0 &&
           request.open_steps == planned_ - settled_ && request.open_steps >= open_.fewest &&
           request.in_flight == request.open_steps * sampler_.decode_tokens() &&
           RoundOfLength(request, request.final_length) > planned_;
  }
  // Whether all that it has open is the last chunk of its prompt, in a decode round. Counted as
  // that prompt's last token alone, the step is like any later one.
  bool IsAboutToDecode(const ActiveRequest& request) const {
    return request.open_steps == 1 && request.sampling_steps == 1 && request.generated() == 0 &&
           before_first_token_ == nullptr;
  }
  // Takes it over until the step that brings it to `length` tokens, or to its end, settles. Returns
  // false if that is too soon. If its blocks are `counted`, it is not visited to take them.
  // REQUIRES: IsSteady(request).
  bool Add(ActiveRequest& request, TokenCount length, const Line& line, NextVisit visit,
           const Counted* counted);
  // Hands it back up to date, with its entries in the open plans. It is then not in the round that
  // is being planned, which gets its tokens back.
  void Remove(ActiveRequest& request);
  Progress ProgressOf(const ActiveRequest& request) const;
  // Its computed tokens just after the latest round was planned, which rejected drafts may since
  // have lowered. REQUIRES: some round has been planned since it was added or visited.
  TokenCount LatestPlanned(const ActiveRequest& request) const {
    return PlannedThrough(request, planned_ - 1);
  }

  // --- Visits, while a round is being planned

  bool HasDue() const { return wheel_.AnyIn(planned_) != nullptr; }
  // The next that must be visited or removed in this round; null when none is left.
  ActiveRequest* PopDue();
  bool MustRemove(const ActiveRequest& request) const {
    return request.steady.leaves_at == planned_;
  }
  // Brings its Progress up to date.
  void BeginVisit(ActiveRequest& request) const;
  void Redraw(ActiveRequest& request, const Line& line);
  void EndVisit(ActiveRequest& request, NextVisit visit) { Enter(request, visit, planned_ + 1); }

  // The blocks that counted requests take in this round, and whether one of them takes any.
  std::int64_t takes() const { return takes_.now(); }
  std::int64_t fills() { return has_fills() ? fills_.Follow(takes_).now() : 0; }
  bool has_fills() const { return filling_ > 0; }
  bool IsTaking(const ActiveRequest& request) const;
  // The blocks that they had taken for drafts, and that the latest round's tokens have reached.
  std::int64_t latest_reaches() const { return latest_reaches_; }

  // --- Rounds

  // Makes the plan a decode round, and charges it for their tokens.
  void BeginRound(StepPlan& plan) const {
    plan.is_decode_round = true;
    plan.budget -= tokens();
  }

  // Planner calls the rest.
  void PlanRound() {
    lengths_ += per_token_ * sampler_.decode_tokens();
    ++planned_;
    is_round_fresh_ = true;
    has_drafts() ? PopCounts() : takes_.Turn();
  }
  void SettleRound(SimTime now) {
    if (count_ > 0) {
      requests_.NoteOutput(count_);
      if (sampler_.drafts() > 0) RejectDrafts();
    }
    ++settled_;
    is_round_fresh_ = false;
    Deliver(now);
  }
  // Takes the requests that were just added out of the open plans.
  void DropEntries() {
    if (std::exchange(has_listed_, false)) EraseEntries();
  }
  // Plans rounds of the latest Forecast, and settles one between each two, at each of `settled_at`.
  void SkipRounds(std::span<const SimTime> settled_at);

  // Looks at up to `rounds` coming rounds without running them. Returns how many have no visit, and
  // take no more than `most_takes` together. Each adds per_token() to the sums.
  std::size_t Forecast(std::size_t rounds, std::int64_t most_takes);
  const Outlook& outlook() const { return outlook_; }
  bool has_drafts() const { return sampler_.drafts() > 0; }
  Lengths per_draft() const { return usual_per_token_; }

 private:
  static std::int64_t SettledVerifications(const Progress& request) {
    return request.verifying_steps - request.open_steps;
  }
  // The rounds that will have settled when it has `length` tokens.
  std::int64_t SettledAt(const Progress& request, TokenCount length) const {
    return settled_ + sampler_.StepsFor(SettledVerifications(request), length - request.num_tokens);
  }
  // The last round that is planned before the one that brings it to `length` can settle.
  std::int64_t RoundOfLength(const Progress& request, TokenCount length) const {
    return SettledAt(request, length) - (open_.fewest > 0 ? 0 : 1);
  }
  // These two go by its Progress, which need not be up to date. A function that gives the first
  // round after whose planning it has computed more than so many tokens; and how many it has after
  // `round` is planned.
  auto RoundBeyond(const ActiveRequest& request) const {
    // Once a round is planned, computed = num_tokens - 1 + the tokens of every open round.
    const TokenCount ahead = request.num_tokens - 2 + (open_.most + 1) * sampler_.decode_tokens();
    return [ahead, sampler = sampler_, verified = SettledVerifications(request),
            first = request.steady.settled + open_.most,
            earliest = request.steady.planned](TokenCount tokens) {
      return std::max(first + sampler.StepsFor(verified, tokens - ahead), earliest);
    };
  }
  TokenCount PlannedThrough(const ActiveRequest& request, std::int64_t round) const {
    const Work settled =
        sampler_.Decode(SettledVerifications(request), round - open_.most - request.steady.settled);
    return request.num_tokens + settled.accepted - 1 + (open_.most + 1) * sampler_.decode_tokens();
  }
  void Deliver(SimTime now) {
    requests_.gaps().DeliverRound(now);
    if (before_first_token_ != nullptr) DeliverFirstToken(now);
  }
  void DeliverFirstToken(SimTime now);
  void Advance(Progress& progress, const SteadyState& state) const;
  void PopCounts() {
    takes_.Pop();
    latest_reaches_ = reaches_.Pop();
  }
  void PopCounts(std::int64_t rounds) {
    takes_.Pop(rounds);
    latest_reaches_ = reaches_.Pop(rounds);
  }
  void CountBlocks(const ActiveRequest& request, int sign);
  std::size_t ForecastDrafts(std::size_t rounds);
  void EraseEntries();
  void Tally(const ActiveRequest& request, int sign);
  void Enter(ActiveRequest& request, NextVisit visit, std::int64_t earliest);
  void RejectDrafts();

  RequestTable& requests_;
  OpenPlans& plans_;
  const Sampler sampler_;
  const OpenRounds open_;
  std::int64_t planned_ = 0;
  std::int64_t settled_ = 0;
  bool is_round_fresh_ = false;

  std::int64_t count_ = 0;
  Lengths lengths_;
  Lengths per_token_;
  std::int64_t newest_admission_ = 0;
  ActiveRequest* before_first_token_ = nullptr;  // the one that was added with no output yet
  bool has_listed_ = false;                      // some are still entries of open plans

  // Without drafts a request takes a block in each period of as many rounds as a block has tokens.
  // With them it is entered for each take, and leaves before the wheel has turned.
  const TokenCount block_size_;
  RoundCounts takes_;
  RoundCounts fills_;  // by the places of takes_
  std::int64_t filling_ = 0;
  RoundCounts reaches_;
  std::int64_t latest_reaches_ = 0;
  Outlook outlook_;

  AcceptedDrafts accepted_;
  Lengths usual_per_token_;   // of the first that was added
  std::int64_t unusual_ = 0;  // those that differ from it

  VisitWheel wheel_;
};

}  // namespace kvsim::internal
