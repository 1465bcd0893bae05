#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/active_request.h"
#include "engine/core/request_table.h"
#include "engine/core/sampler.h"
#include "engine/core/step_plan.h"
#include "engine/fast_forward/accepted_drafts.h"
#include "engine/metering/gauges.h"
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

  // `block_size` is that of the requests whose blocks are only counted.
  // REQUIRES: with speculation every step is a decode round, and no blocks are counted.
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
  // Takes it over until the step that brings it to `length` tokens, or to its end, settles. Returns
  // false if that is too soon. If its blocks are `counted`, it is not visited to take them.
  // REQUIRES: IsSteady(request).
  bool Add(ActiveRequest& request, TokenCount length, const Line& line, NextVisit visit,
           bool counted);
  // Hands it back up to date, with its entries in the open plans. It is then not in the round that
  // is being planned, which gets its tokens back.
  void Remove(ActiveRequest& request);
  Progress ProgressOf(const ActiveRequest& request) const;

  // --- Visits, while a round is being planned

  bool HasDue() const { return wheel_[planned_ % kWheelSize] != nullptr; }
  // The next that must be visited or removed in this round; null when none is left.
  ActiveRequest* PopDue();
  bool MustRemove(const ActiveRequest& request) const {
    return request.steady.leaves_at == planned_;
  }
  // Brings its Progress up to date.
  void BeginVisit(ActiveRequest& request) const;
  void Redraw(ActiveRequest& request, const Line& line);
  void EndVisit(ActiveRequest& request, NextVisit visit) { Enter(request, visit, planned_ + 1); }

  // The counted requests that begin a new block in this round.
  std::int64_t takes() const { return takes_by_phase_[phase_]; }
  bool IsTaking(const ActiveRequest& request) const { return request.steady.phase == phase_; }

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
    if (++phase_ == std::ssize(takes_by_phase_)) phase_ = 0;
  }
  void SettleRound() {
    if (count_ > 0) {
      requests_.NoteOutput(count_);
      if (sampler_.drafts() > 0) RejectDrafts();
    }
    ++settled_;
    is_round_fresh_ = false;
  }
  // Takes the requests that were just added out of the open plans.
  void DropEntries();
  // Plans that many rounds, and settles one between each two.
  void SkipRounds(std::int64_t rounds);

  // Looks at the coming rounds without running them. Fills in each step's `takes`, none above
  // `most`, and returns how many rounds have no visit. Each round adds per_token() to the sums.
  // With speculation a take is not a block but one more token, and adds per_draft().
  std::size_t Forecast(std::span<SkippedStep> skipped_steps, std::int64_t most) const;
  Lengths per_draft() const { return sampler_.drafts() > 0 ? usual_per_token_ : Lengths{}; }

 private:
  static constexpr std::uint64_t kWheelSize = 2048;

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
  bool has_listed_ = false;  // some are still entries of open plans

  std::vector<std::int64_t> takes_by_phase_;
  std::int64_t phase_ = 0;

  AcceptedDrafts accepted_;
  Lengths usual_per_token_;   // of the first that was added
  std::int64_t unusual_ = 0;  // those that differ from it

  std::array<ActiveRequest*, kWheelSize> wheel_{};  // by the round of their next visit
};

}  // namespace kvsim::internal
