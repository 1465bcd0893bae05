// Naive engines behind a router. It shares no code with src/, and states vLLM's rules with every
// eviction policy, every router, a host tier, timeouts and output caps. Clients send at the trace's
// times.
#pragma once

#include <algorithm>
#include <deque>
#include <set>
#include <stdexcept>
#include <vector>

#include "engine/naive/engine.h"

namespace kvsim::internal::naive {

class Fleet {
 public:
  // Runs the whole trace.
  Fleet(const Trace& trace, const EngineConfig& config)
      : config_(config), text_(trace, config.clients.reuse_outputs), jobs_(trace.requests.size()) {
    Blocks plenty = 0;
    for (const Request& request : trace.requests) {
      for (const GroupKind& kind : config.cache.paging.kinds) {
        plenty += kind.groups * CeilDiv(request.prompt + request.output, kind.block_size);
      }
    }
    for (int i = 0; i < config.replicas; ++i) engines_.emplace_back(config, text_, plenty, i);

    for (const RequestId id : text_.order()) {
      Job& job = jobs_[id];
      job.id = id;
      job.row = trace.requests[id];
      job.turn = std::ssize(sent_);
      job.outcome.arrival = job.row.arrival;
      for (Engine& engine : engines_) engine.RunUntil(job.row.arrival);
      job.outcome.replica = static_cast<std::int16_t>(Route(job));
      sent_.push_back(&job);
      if (sent_.size() == jobs_.size()) CountDuplicates();
      engines_[job.outcome.replica].Submit(job);
    }
    for (Engine& engine : engines_) engine.RunUntil(kNever);
  }

  const std::deque<Engine>& engines() const { return engines_; }
  const std::vector<Job>& jobs() const { return jobs_; }
  // Of the names that several replicas have at the last arrival.
  Bytes duplicated_bytes() const { return duplicated_bytes_; }

 private:
  int Route(const Job& job) {
    const std::string& router = config_.router;
    if (router == "round-robin") return static_cast<int>(job.turn % config_.replicas);
    if (router == "least-loaded") return LeastLoaded();
    if (router == "session") return RouteBySession(job);
    if (router == "dynamo") return RouteByCost(job);
    if (router == "sglang") return RouteByRecord(job);
    throw std::logic_error("the naive model lacks the router " + router);
  }

  // The first replica of the lowest cost, going round from the one after the last choice.
  template <typename Cost>
  int Cheapest(int& next, Cost cost) const {
    std::vector<int> round(config_.replicas);
    for (int& replica : round) replica = next++ % config_.replicas;
    const int chosen = std::ranges::min(round, {}, cost);
    next = chosen + 1;
    return chosen;
  }

  std::vector<const Job*> InFlight(int replica) const {
    std::vector<const Job*> jobs = sent_;
    std::erase_if(jobs, [&](auto* job) { return job->ended || job->outcome.replica != replica; });
    return jobs;
  }

  int LeastLoaded() {
    return Cheapest(next_, [&](int replica) { return InFlight(replica).size(); });
  }

  int RouteBySession(const Job& job) {
    for (const Job* earlier : sent_) {
      if (job.row.session != kNoSession && earlier->row.session == job.row.session) {
        return earlier->outcome.replica;
      }
    }
    return LeastLoaded();
  }

  // Dynamo: the tokens still to prefill there, plus the distinct prompt blocks active there.
  int RouteByCost(const Job& job) {
    const Tokens block = config_.cache.paging.alignment;
    const auto uncached = [&](int replica) {
      return job.row.prompt - engines_[replica].cache().Lookup(job.id, job.row.prompt).tokens;
    };
    const int chosen = Cheapest(next_, [&](int replica) {
      Tokens prefill = uncached(replica);
      std::set<Prefix> active;
      std::vector<const Job*> jobs = InFlight(replica);
      for (const Job* other : jobs) {
        if (other->outcome.first_token == kNever) prefill += prefill_when_sent_[other->turn];
      }
      jobs.push_back(&job);
      for (const Job* other : jobs) {
        for (Tokens end = block; end <= other->row.prompt; end += block) {
          active.insert(text_.PrefixOf(other->id, end));
        }
        if (other->row.prompt % block != 0) active.insert(-1 - other->id);
      }
      const Tokens on_gpu = job.row.prompt - uncached(replica);
      const Tokens on_host =
          engines_[replica].host().Advertised(job.id, on_gpu, job.row.prompt) - on_gpu;
      return prefill + block * std::ssize(active) - 0.75 * on_host;
    });
    prefill_when_sent_.push_back(uncached(chosen));
    return chosen;
  }

  // SGLang: the longest prefix of any prompt sent there. Its rules for loads that differ by over 64
  // and for trimming its record are beyond the reach of small traces.
  int RouteByRecord(const Job& job) {
    std::vector<Tokens> matched(config_.replicas);
    for (const Job* earlier : sent_) {
      Tokens common = std::min(job.row.prompt, earlier->row.prompt);
      while (text_.PrefixOf(job.id, common) != text_.PrefixOf(earlier->id, common)) --common;
      matched[earlier->outcome.replica] = std::max(matched[earlier->outcome.replica], common);
    }
    const int best = Cheapest(next_by_match_, [&](int replica) {
      return std::pair(-matched[replica], InFlight(replica).size());
    });
    return 10 * matched[best] > 3 * Tokens{job.row.prompt} ? best : LeastLoaded();
  }

  void CountDuplicates() {
    std::set<BlockName> anywhere;
    for (const Engine& engine : engines_) {
      std::set<BlockName> here;
      for (const Block& block : engine.cache().pool().blocks()) {
        if (block.name && here.insert(*block.name).second && !anywhere.insert(*block.name).second) {
          duplicated_bytes_ += config_.cache.paging.block_bytes;
        }
      }
    }
  }

  const EngineConfig& config_;
  Text text_;
  std::vector<Job> jobs_;
  std::deque<Engine> engines_;
  std::vector<const Job*> sent_;
  std::vector<Tokens> prefill_when_sent_;  // by turn
  int next_ = 0;
  int next_by_match_ = 0;
  Bytes duplicated_bytes_ = 0;
};

}  // namespace kvsim::internal::naive
