// Small replays whose numbers can be checked by hand: blocks of 16 tokens, one byte for each token
// of a layer, steps of 10 ms, and each step settled before the next is planned.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kvsim/error.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

inline constexpr Nanos kStep = 10 * kMillisecond;

struct Ask {
  std::int32_t prompt = 1;
  std::int32_t output = 1;
  std::int64_t at = 0;      // in steps
  char text = 0;            // requests with one letter begin alike,
  std::int32_t shared = 0;  // for this many tokens; by default for the whole prompt
  std::int32_t cap = 0;
  std::int32_t priority = 0;
  std::int32_t session = kNoSession;
};

inline Trace TraceOf(const std::vector<Ask>& asks) {
  Trace trace = {.chains = std::vector<Chain>('Z' - 'A' + 1)};
  for (const Ask& ask : asks) {
    Request& request = trace.requests.emplace_back(
        Request{ask.at * kStep, ask.prompt, ask.output, ask.cap, ask.priority});
    request.session = ask.session;
    if (ask.text == 0) continue;
    request.chain = ask.text - 'A';
    request.chain_tokens = ask.shared > 0 ? ask.shared : ask.prompt;
  }
  return trace;
}

struct Played : Replay {
  std::vector<StepRecord> steps;

  // One field of every step, or of every request.
  std::vector<std::int64_t> Each(std::int64_t StepRecord::* field) const {
    return Map(steps, field);
  }
  std::vector<Bytes> Each(LedgerColumn column) const {
    return Map(steps, [&](const StepRecord& step) { return step.ledger[column]; });
  }
  std::vector<std::int64_t> Each(std::int32_t Outcome::* field) const {
    return Map(outcomes, field);
  }
  std::vector<std::int64_t> Hits() const { return Each(&Outcome::hit_tokens); }
  std::vector<std::int64_t> Chunks() const { return Each(&StepRecord::scheduled_tokens); }
  std::vector<std::int64_t> Preemptions() const { return Each(&Outcome::preemptions); }
  std::vector<std::int64_t> Replicas() const { return Map(outcomes, &Outcome::replica); }
  // When each request was first scheduled, in steps; -1 if never.
  std::vector<std::int64_t> Starts() const {
    return Map(outcomes, [](const Outcome& outcome) {
      return outcome.first_scheduled == kNever ? -1 : outcome.first_scheduled / kStep;
    });
  }
  // Such as "finished" and "rejected pool".
  std::vector<std::string> Fates() const {
    std::vector<std::string> fates;
    for (const Outcome& outcome : outcomes) {
      std::string& fate = fates.emplace_back(Name(outcome.status));
      if (outcome.reason != Reason::kNone) fate.append(" ").append(Name(outcome.reason));
    }
    return fates;
  }

 private:
  template <typename Record, typename Field>
  static std::vector<std::int64_t> Map(const std::vector<Record>& records, Field field) {
    std::vector<std::int64_t> values(records.size());
    for (std::size_t i = 0; i < records.size(); ++i) values[i] = std::invoke(field, records[i]);
    return values;
  }
};

using Numbers = std::vector<std::int64_t>;
using Words = std::vector<std::string>;

class Scene : public testing::Test {
 protected:
  Scene() {
    scheduler = {.max_model_len = 100'000, .async_scheduling = false};
    config.step_time.base = kStep;
    SetLayers({{Retention::kFull}});
  }

  // One layer of each, in a group of its own. A state fills a block.
  void SetLayers(std::vector<Payload> layers, Tokens block_size = 16) {
    cache.paging = {.block_bytes = block_size, .alignment = block_size};
    for (Payload& layer : layers) {
      layer.bytes = layer.retention == Retention::kState ? block_size : 1;
      cache.paging.kinds.push_back({layer.retention, layer.window, block_size, 1, layer.bytes});
    }
    cache.paging.payloads = std::move(layers);
  }

  // A pool of `usable` blocks, and a length limit of what it holds.
  void SetPool(Blocks usable, Tokens block_size = 0) {
    if (block_size > 0) SetLayers({{Retention::kFull}}, block_size);
    cache.blocks = usable + 1;
    scheduler.max_model_len = usable * cache.paging.block_bytes;
  }

  void SetPolicy(std::function<std::unique_ptr<AdmissionPolicy>()> make) {
    options.policies = Policies().Add({.name = "mine", .make = std::move(make)});
    scheduler.admission = "mine";
  }

  Played Play(const std::vector<Ask>& asks) { return Play(TraceOf(asks)); }
  Played Play(std::initializer_list<Ask> asks) { return Play(TraceOf(asks)); }
  Played Play(const Trace& trace) {
    std::vector<StepRecord> steps;
    options.on_step = [&](const StepRecord& step) { steps.push_back(step); };
    Replay replay = ReplayTrace(trace, config, options);
    options.on_step = nullptr;
    return {std::move(replay), std::move(steps)};
  }

  // The message of the error that ends the replay.
  std::string Failure(std::initializer_list<Ask> asks) {
    try {
      Play(asks);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  EngineConfig config;
  CacheConfig& cache = config.cache;
  SchedulerConfig& scheduler = config.scheduler;
  ReplayOptions options = {.max_intervals = 1};
};

}  // namespace kvsim::internal
