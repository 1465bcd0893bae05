// The causes of misses, as docs/causes.md defines them, token by token.
#pragma once

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "engine/naive/fleet.h"
#include "kvsim/misses.h"

namespace kvsim::internal::naive {

class MissLedger {
 public:
  MissLedger(const Trace& trace, const EngineConfig& config, const Fleet& fleet)
      : config_(config), text_(trace, config.clients.reuse_outputs), fleet_(fleet) {}

  Misses<std::int32_t> Of(const Job& job) const {
    if (job.outcome.first_scheduled == kNever) return {};
    const Tokens prompt = job.row.prompt;
    const Tokens anywhere = SeenBefore(job, /*here_only=*/false);
    const Tokens here = SeenBefore(job, /*here_only=*/true);
    const Tokens aligned = LongestHit(job, here);
    const Tokens ready =
        config_.cache.prefix_caching ? LongestHit(job, Computed(job, here)) : aligned;
    const Tokens kept = Kept(job, ready);
    const Tokens hit = job.outcome.hit_tokens + job.outcome.host_hit_tokens;

    Misses<std::int32_t> misses{};
    for (Tokens token = hit; token < prompt; ++token) {
      ++misses[token >= anywhere  ? kFirstSeen
               : token >= here    ? kOtherReplica
               : token >= aligned ? kBlockRounding
               : token >= ready   ? kNotReady
               : token >= kept    ? kNotRetained
                                  : kEvicted];
    }
    return misses;
  }

 private:
  const Cache& CacheOf(const Job& job) const {
    return fleet_.engines()[job.outcome.replica].cache();
  }

  // Within the first `tokens` of its prompt, which must cover the hash of its last block.
  Tokens LongestHit(const Job& job, Tokens tokens) const {
    const Tokens hashed = std::max<Tokens>(tokens - config_.cache.speculation.hash_lookahead(), 0);
    return RoundDown(std::min<Tokens>(hashed, job.row.prompt - 1), config_.cache.paging.alignment);
  }

  // How many of the first `tokens` the two have in common.
  Tokens Common(RequestId a, RequestId b, Tokens tokens) const {
    while (text_.PrefixOf(a, tokens) != text_.PrefixOf(b, tokens)) --tokens;
    return tokens;
  }

  Tokens SeenBefore(const Job& job, bool here_only) const {
    const auto order = [](const Job& one) {
      return std::tuple(one.first_admission.time, one.outcome.replica, one.first_admission.order);
    };
    Tokens longest = 0;
    for (const Job& other : fleet_.jobs()) {
      if (other.outcome.first_scheduled == kNever || order(other) >= order(job)) continue;
      if (here_only && other.outcome.replica != job.outcome.replica) continue;
      const Tokens has =
          std::min<Tokens>(job.row.prompt, other.row.prompt + other.output_limit - 1);
      longest = std::max(longest, Common(job.id, other.id, has));
    }
    return longest;
  }

  Tokens Computed(const Job& job, Tokens limit) const {
    Tokens longest = 0;
    for (std::size_t i = 0; i < job.first_admission.computed; ++i) {
      const auto [id, tokens] = CacheOf(job).computed()[i];
      longest = std::max(longest, Common(job.id, id, std::min(tokens, limit)));
    }
    return longest;
  }

  // The hit, if every block that has ever had a name still had it.
  Tokens Kept(const Job& job, Tokens hit) const {
    const Cache& cache = CacheOf(job);
    const auto& names = cache.names_given();
    const std::set<BlockName> ever(names.begin(), names.begin() + job.first_admission.names);
    const auto lacks_a_block = [&](Tokens end) {
      for (int group = 0; group < std::ssize(cache.groups()); ++group) {
        const GroupKind& kind = *cache.groups()[group];
        if (kind.retention == Retention::kSliding && kind.window == 1) return true;
        for (Blocks at = Cache::FirstAttached(kind, end); at < end / kind.block_size; ++at) {
          if (!ever.contains(cache.NameOf(job.id, group, at))) return true;
        }
      }
      return false;
    };
    while (hit > 0 && lacks_a_block(hit)) hit -= config_.cache.paging.alignment;
    return hit;
  }

  const EngineConfig& config_;
  Text text_;
  const Fleet& fleet_;
};

}  // namespace kvsim::internal::naive
