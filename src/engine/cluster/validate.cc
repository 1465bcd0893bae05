#include "engine/cluster/validate.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/fail.h"
#include "cache/host_tier.h"
#include "cache/radix/radix_cache.h"
#include "kvsim/outcome.h"

namespace kvsim::internal {
namespace {

constexpr int kMostReplicas = 4096;
static_assert(2 * kMostReplicas <= std::numeric_limits<decltype(Outcome::replica)>::max());

void ValidateBudget(const SchedulerConfig& settings) {
  const Tokens budget = settings.max_num_batched_tokens;
  if (settings.batching == Batching::kMixed && budget < settings.max_num_seqs) {
    Fail(
        "vLLM would not start: --max-num-batched-tokens (%d) is under --max-num-seqs (%d); raise "
        "the "
        "first or lower the second",
        budget, settings.max_num_seqs);
  }
  if (!settings.chunked_prefill && budget < settings.max_model_len) {
    Fail(
        "vLLM would not start: without chunked prefill, --max-num-batched-tokens (%d) must be at "
        "least "
        "--max-model-len (%d); raise it, lower the length or use --enable-chunked-prefill",
        budget, settings.max_model_len);
  }
}

void ValidateCaching(const CacheConfig& cache, const EngineRules& rules) {
  const Paging& paging = cache.paging;
  const Tokens interval = cache.retention_interval.value_or(0);
  const bool has_tails = std::ranges::any_of(paging.kinds, [](const GroupKind& kind) {
    return kind.retention == Retention::kSliding || kind.retention == Retention::kState;
  });
  if (interval > 0 && !has_tails) {
    Fail(
        "vLLM would not start: --prefix-cache-retention-interval needs sliding or state layers "
        "that "
        "are paged as such; set it to 0");
  }
  if (interval > 0 && rules.state_refuses_retention_interval && paging.state_bytes > 0) {
    Fail(
        "vLLM would not start: with state layers, --prefix-cache-retention-interval must be 0 or "
        "None");
  }
  if (interval % paging.alignment != 0) {
    Fail("vLLM would not start: --prefix-cache-retention-interval (%d) must be a multiple of %d",
         interval, paging.alignment);
  }
  for (const GroupKind& kind : paging.kinds) {
    if (cache.prefix_caching && kind.retention == Retention::kChunked &&
        (kind.block_size != paging.alignment || kind.window % kind.block_size != 0)) {
      Fail(
          "vLLM cannot cache prefixes of chunked layers unless their block (%d tokens) divides the "
          "chunk (%d) and equals the hit alignment (%d); change --block-size or use "
          "--no-enable-prefix-caching",
          kind.block_size, kind.window, paging.alignment);
    }
  }
}

void ValidateOutputWindow(const EngineConfig& config) {
  const auto& kinds = config.cache.paging.kinds;
  if (std::ranges::none_of(kinds, [](const GroupKind& kind) { return kind.output_window > 0; }))
    return;
  if (kinds.size() > 1 || config.cache.prefix_caching || config.host.bytes > 0) {
    Fail(
        "layers with an output window must be the model's only kind, and are neither cached nor "
        "offloaded: use --no-enable-prefix-caching, and leave out --kv-offloading-size");
  }
}

void ValidatePool(const EngineConfig& config) {
  const Paging& paging = config.cache.paging;
  const Tokens limit = config.scheduler.max_model_len;
  const Blocks one_request = MostBlocksHeld(paging, limit, HoldingLimitsOf(config));
  if (config.cache.blocks && *config.cache.blocks - 1 < one_request) {
    Fail(
        "vLLM would not start: a request of --max-model-len %d needs %d blocks and the pool has "
        "%d; "
        "lower the length or enlarge the pool",
        limit, one_request, *config.cache.blocks - 1);
  }
}

// Shared blocks count once for each holder, so the ledger's columns can exceed the pool.
void ValidateSums(const EngineConfig& config, const Trace& trace) {
  const Paging& paging = config.cache.paging;
  const Tokens limit = config.scheduler.max_model_len;
  Tokens longest = 0;
  for (const Request& request : trace.requests) {
    longest = std::max(longest, std::min(Tokens{request.prompt} + request.output, limit));
  }
  double positions = 0;
  for (const GroupKind& kind : paging.kinds) {
    positions += kind.groups * static_cast<double>(CeilDiv(longest, kind.block_size));
  }
  const double running =
      std::min(static_cast<double>(config.scheduler.max_num_seqs) * config.ranks(),
               static_cast<double>(trace.requests.size()));
  const double pools = static_cast<double>(config.cache.blocks.value_or(0)) * config.ranks();
  if (std::max(positions * running, pools) * static_cast<double>(paging.block_bytes) > 0x1p61) {
    Fail(
        "the cache could pass 2 EiB, which kvsim cannot count; lower --max-num-seqs, "
        "--max-model-len or the pool");
  }
}

void ValidateHostTier(const EngineConfig& config) {
  if (HostBlocks(config) == 0) return;
  if (!(config.host.bytes_per_second > 0)) Fail("--kv-offloading-bandwidth must be above 0");
  if (config.cache.paging.state_bytes > 0 && !config.cache.prefix_caching) {
    Fail(
        "CPU offload of a model with recurrent state needs prefix caching; use "
        "--enable-prefix-caching, or set --kv-offloading-size to 0");
  }
  if (static_cast<double>(config.host.bytes) * config.ranks() > 0x1p61)
    Fail("the host tiers pass 2 EiB, which kvsim cannot count; lower --kv-offloading-size");
}

void ValidateSglang(const EngineConfig& config) {
  const Tokens page = SlotPoolsOf(config).page_size;
  const Tokens chunk = config.scheduler.max_num_batched_tokens;
  if (config.scheduler.chunked_prefill && chunk % page != 0) {
    Fail(
        "SGLang would not start: --max-num-batched-tokens (%d), its --chunked-prefill-size, must "
        "be a multiple of the page (%d)",
        chunk, page);
  }
  if (!config.sglang.hicache) return;
  if (!config.cache.prefix_caching) Fail("SGLang would not start: HiCache needs prefix caching");
  if (!SlotPoolsOf(config).full.slots)
    Fail("HiCache needs a bounded pool; give --gpu or --max-total-tokens");
  if (!(config.host.bytes_per_second > 0)) Fail("--kv-offloading-bandwidth must be above 0");
}

void ValidateSpeculation(const EngineConfig& config) {
  const CacheSpeculation& speculation = config.cache.speculation;
  if (speculation.drafts == 0) return;
  const double most = 1 + static_cast<double>(speculation.drafts);
  if (config.acceptance_length < 1 || config.acceptance_length > most) {
    Fail("--acceptance-length must be from 1 to %g: a step gives one token beside its %d drafts",
         most, speculation.drafts);
  }
  if (config.scheduler.max_num_batched_tokens <= speculation.drafts) {
    Fail("--max-num-batched-tokens (%d) must be above --num-speculative-tokens (%d)",
         config.scheduler.max_num_batched_tokens, speculation.drafts);
  }
}

void ValidateSide(const EngineConfig& config, const Trace& trace) {
  if (config.replicas < 1 || config.replicas > kMostReplicas)
    Fail("--replicas must be from 1 to %d", kMostReplicas);
  if (config.data_parallel.ranks < 1 ||
      config.data_parallel.ranks > kMostReplicas / config.replicas)
    Fail("--replicas times --data-parallel-size must be from 1 to %d", kMostReplicas);
  const SchedulerConfig& scheduler = config.scheduler;
  if (scheduler.max_num_batched_tokens < 1 || scheduler.max_num_seqs < 1 ||
      scheduler.max_model_len < 1) {
    Fail("--max-num-batched-tokens, --max-num-seqs and --max-model-len must be above 0");
  }
  if (scheduler.open_plans() < 1) Fail("--async-scheduling-depth must be above 0");
  ValidateSums(config, trace);
  ValidateSpeculation(config);
  if (config.cache.style == CacheStyle::kRadix) {
    ValidateSglang(config);
    return;
  }
  if (scheduler.admission == "sglang") {
    Fail("--admission sglang is a part of SGLang's scheduler, which needs --cache-style radix");
  }
  ValidateBudget(scheduler);
  ValidateCaching(config.cache, config.rules);
  ValidateOutputWindow(config);
  ValidatePool(config);
  ValidateHostTier(config);
}

}  // namespace

void Validate(const EngineConfig& config, const Trace& trace) {
  ValidateSide(config, trace);
  if (!config.prefill) return;
  ValidateSide(*config.prefill, trace);
  if (config.transfer_bytes_per_second <= 0) Fail("--kv-transfer-bandwidth must be above 0");
}

}  // namespace kvsim::internal
