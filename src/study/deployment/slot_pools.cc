#include "study/deployment/slot_pools.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/deployment/block_pool.h"
#include "study/deployment/defaults.h"
#include "study/deployment/memory.h"

namespace kvsim::internal {
namespace {

class SlotSizer {
 public:
  SlotSizer(const Settings& settings, SlotPools& pools) : settings_(settings), pools_(pools) {}

  // `memory` is absent if only the settings bound the pools.
  void Size(std::optional<Bytes> memory) {
    pools_.tracking_slots = pools_.state.exists() ? TrackingSlots() : 0;
    std::optional<Tokens> tokens = settings_.Find(kSetting.max_total_tokens);
    if (memory) {
      const Bytes rest = *memory - SizeStates(StateShare(*memory));
      tokens = std::min(tokens.value_or(kNever), TokensIn(rest));
    } else if (const std::optional<Tokens> logged = settings_.Find(kSetting.logged_kv_tokens);
               logged || tokens) {
      tokens = std::min(tokens.value_or(kNever), logged.value_or(kNever));
      SizeStates(static_cast<double>(*tokens) * static_cast<double>(pools_.full.slot_bytes) *
                 settings_.Get(kSetting.mamba_full_memory_ratio));
    } else {
      SizeUnbounded();
      return;
    }
    SizeTokens(*tokens);
  }

  // resolve_max_num_reqs
  std::int64_t RunningLimit(Tokens context) const {
    const Tokens tokens = pools_.full.slots.value_or(kNever);
    const double estimate = static_cast<double>(tokens) / static_cast<double>(context) * 512;
    std::int64_t limit =
        GivenLimit().value_or(static_cast<std::int64_t>(std::clamp(estimate, 2048.0, 4096.0)));
    if (pools_.full.exists()) limit = std::min(limit, tokens / 2);
    if (pools_.state.exists()) {
      limit = std::min(limit, pools_.state.slots.value_or(kNever) / StatesPerRequest());
    }
    return limit;
  }

  std::int64_t StatesPerRequest() const { return caches() ? 3 + pools_.tracking_slots : 1; }

 private:
  bool caches() const { return settings_.Get(kSetting.enable_prefix_caching); }
  bool overlaps() const { return settings_.Get(kSetting.async_scheduling); }
  std::int64_t verified_tokens() const {
    return 1 + settings_.Get(kSetting.num_speculative_tokens);
  }

  std::optional<std::int64_t> GivenLimit() const {
    constexpr std::int64_t kWithSpeculation = 48;
    if (settings_.IsGiven(kSetting.max_num_seqs)) return settings_.Get(kSetting.max_num_seqs);
    return verified_tokens() > 1 ? std::optional(kWithSpeculation) : std::nullopt;
  }

  int TrackingSlots() const {
    const auto is = [&](const char* strategy) {
      return settings_.Is(kSetting.mamba_radix_cache_strategy, strategy);
    };
    if (!caches() || is("no_buffer") || (is("auto") && !overlaps() && pools_.page_size == 1))
      return 0;
    return overlaps() && !is("extra_buffer_lazy") ? 2 : 1;
  }

  double StateShare(Bytes memory) const {
    const double ratio = settings_.Get(kSetting.mamba_full_memory_ratio);
    return static_cast<double>(memory) * ratio / (1 + ratio);
  }

  // _handle_max_mamba_cache. Returns the bytes that states take: with one slot that is never used,
  // and a state for each token that a speculating request verifies.
  Bytes SizeStates(double share) {
    SlotPool& pool = pools_.state;
    if (!pool.exists()) return 0;
    const std::int64_t drafts = verified_tokens() > 1 ? verified_tokens() : 0;
    const double fitting =
        std::min(share, static_cast<double>(kMaxPoolBytes)) / static_cast<double>(pool.slot_bytes);
    auto slots = static_cast<std::int64_t>(
        (fitting - static_cast<double>(1 + drafts)) /
        (1 + static_cast<double>(drafts) / static_cast<double>(StatesPerRequest())));
    if (!caches()) slots = GivenLimit().value_or(slots);
    slots = GivenStates().value_or(slots);
    if (slots < StatesPerRequest()) {
      Fail(
          "SGLang would not start: its pool of states has %s, and a request needs %d; raise "
          "--max-mamba-cache-size or --mamba-full-memory-ratio",
          FormatCount(std::max<std::int64_t>(slots, 0), "slot"), StatesPerRequest());
    }
    pool.slots = slots;
    const std::int64_t requests = std::min(GivenLimit().value_or(0), slots / StatesPerRequest());
    return CheckedBytes(slots + 1 + (requests + 1) * drafts, pool);
  }

  std::optional<std::int64_t> GivenStates() const {
    const std::optional<std::int64_t> all = settings_.Find(kSetting.max_mamba_cache_size);
    return all ? std::optional(*all / settings_.Get(kSetting.data_parallel_size)) : std::nullopt;
  }

  // compute_swa_request_cap: with no prefix cache, windows get what the running requests can use.
  std::optional<Tokens> WindowCap() const {
    constexpr Tokens kRetireInterval = 128;
    const std::optional<std::int64_t> requests = GivenLimit();
    if (caches() || !requests || !settings_.Get(kSetting.enable_chunked_prefill))
      return std::nullopt;
    const Tokens page = pools_.page_size;
    const Tokens each = pools_.window_reach + kRetireInterval * verified_tokens() + 2 * page;
    const Tokens chunks = (overlaps() ? 2 : 1) * settings_.Get(kSetting.max_num_batched_tokens);
    return RoundUp(each * *requests + chunks + page, page);
  }

  Tokens TokensIn(Bytes memory) const {
    const SlotPool& window = pools_.window;
    if (!pools_.full.exists()) return kMaxTokens;
    if (const std::optional<Tokens> cap = WindowCap(); cap || !window.exists()) {
      return (memory - CheckedBytes(cap.value_or(0), window)) / pools_.full.slot_bytes;
    }
    const double token =
        static_cast<double>(pools_.full.slot_bytes) +
        settings_.Get(kSetting.swa_full_tokens_ratio) * static_cast<double>(window.slot_bytes);
    return static_cast<Tokens>(static_cast<double>(memory) / token);
  }

  void SizeTokens(Tokens tokens) {
    const Tokens page = pools_.page_size;
    const Tokens full = tokens / page * page;
    if (full < 2) {
      Fail("SGLang would not start: no memory is left for the tokens' pool%s",
           AndUnitHint(settings_, kSetting.kv_cache_memory_bytes));
    }
    CheckedBytes(full, pools_.full);
    pools_.full.slots = full;
    if (!pools_.window.exists()) return;
    const auto share = static_cast<Tokens>(static_cast<double>(full) *
                                           settings_.Get(kSetting.swa_full_tokens_ratio));
    const std::optional<Tokens> cap = WindowCap();
    const Tokens window =
        (cap ? std::min(*cap, settings_.Find(kSetting.max_total_tokens).value_or(kNever)) : share) /
        page * page;
    if (window <= pools_.window_reach + page) {
      Fail(
          "SGLang would not start: its pool of windows has %s, too few for one window of %s and a "
          "page; raise --swa-full-tokens-ratio or enlarge the pool",
          FormatCount(window, "token"), FormatCount(pools_.window_reach + 1));
    }
    CheckedBytes(window, pools_.window);
    pools_.window.slots = window;
  }

  void SizeUnbounded() {
    pools_.full.slots.reset();
    if (pools_.window.exists()) pools_.window.slots.reset();
    if (!pools_.state.exists()) return;
    pools_.state.slots.reset();
    if (GivenStates()) SizeStates(0);
  }

  static Bytes CheckedBytes(std::int64_t slots, const SlotPool& pool) {
    if (pool.exists() && slots > kMaxPoolBytes / pool.slot_bytes) {
      Fail("a pool of %s would take over 64 PiB", FormatCount(slots, "slot"));
    }
    return slots * pool.slot_bytes;
  }

  const Settings& settings_;
  SlotPools& pools_;
};

void SetRatioDefaults(Settings& settings, const ServingTraits& traits) {
  const auto set = [&](const RealSetting& row, std::int64_t percent) {
    if (percent > 0) settings.SetDefault(row, ExactReal(static_cast<double>(percent) / 100));
  };
  set(kSetting.swa_full_tokens_ratio, traits.window_pool_percent);
  set(kSetting.mamba_full_memory_ratio, traits.state_pool_percent);
}

Tokens ContextLength(Settings& settings, Deployment& deployment, Tokens longest) {
  if (const std::optional<Tokens> given = settings.Find(kSetting.max_model_len)) {
    CheckModelLimit(settings, deployment);
    return *given;
  }
  settings.Unset(kSetting.max_model_len);
  // SGLang keeps a few tokens of the context from any request.
  constexpr Tokens kSpareTokens = 8;
  return deployment.layout.max_model_len.value_or(LengthFor(longest + kSpareTokens));
}

}  // namespace

void SizeSlotPools(Settings& settings, Deployment& deployment, Tokens longest) {
  SlotPools pools = deployment.slot_pools.value_or(SlotPools());
  const Bytes block_bytes = deployment.paging.block_bytes;
  SetRatioDefaults(settings, deployment.layout.traits);
  if (pools.state.exists() && settings.Is(kSetting.mamba_radix_cache_strategy, "no_buffer")) {
    settings.SetDefault(kSetting.async_scheduling, "false");
  }
  std::optional<Bytes> memory = deployment.pool_bytes;
  // As in vLLM, one of the blocks that are asked for is never used.
  if (memory && settings.Has(kSetting.num_gpu_blocks_override)) *memory -= block_bytes;
  SlotSizer sizer(settings, pools);
  sizer.Size(memory);
  if (pools.full.slots) {
    Bytes bytes = 0;
    for (const SlotPool& pool : {pools.full, pools.window, pools.state}) {
      bytes += pool.slots.value_or(0) * pool.slot_bytes;
    }
    deployment.blocks = bytes / block_bytes + 1;
    deployment.pool_bytes = bytes;
  }
  const Tokens context = ContextLength(settings, deployment, longest);
  deployment.limits = LimitsAt(settings, context);
  deployment.max_running = sizer.RunningLimit(context);
  deployment.slot_pools = pools;
  settings.SetDefault(kSetting.max_model_len, context);
  settings.SetDefault(kSetting.max_num_seqs, deployment.max_running);
  settings.SetDefault(kSetting.max_num_batched_tokens, BatchedTokensFor(settings, context));
  // Given back as a number, the limit would size these pools.
  if (!settings.Get(kSetting.enable_prefix_caching) &&
      (pools.window.exists() || pools.state.exists())) {
    settings.SetDefault(kSetting.max_num_seqs, "auto");
  }
}

}  // namespace kvsim::internal
