#include "study/deployment/block_pool.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/deployment/defaults.h"
#include "study/deployment/memory.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kLongestSequence = 2 * kMaxTokens;

// With the block that is never used.
Blocks BlocksToStart(const Settings& settings, const Paging& paging, Tokens max_model_len) {
  return MostBlocksHeld(paging, max_model_len, LimitsAt(settings, max_model_len)) + 1;
}

// The largest --max-model-len, up to `wanted`, with which vLLM starts; 0 if there is none.
Tokens LengthHeld(const Settings& settings, const Paging& paging, std::optional<Blocks> blocks,
                  Tokens wanted) {
  const auto holds = [&](Tokens length) {
    return BlocksToStart(settings, paging, length) <= blocks.value_or(kNever);
  };
  if (holds(wanted)) return wanted;
  return *std::ranges::partition_point(std::views::iota(Tokens{1}, wanted + 1), holds) - 1;
}

[[noreturn]] void RefuseSmallPool(const Settings& settings, const Deployment& deployment,
                                  Tokens length, Tokens held) {
  const Blocks needed = BlocksToStart(settings, deployment.paging, length);
  Fail(
      "%sthe pool has %s, but one request of %s needs %s (%s), with one that is never used: "
      "enlarge the pool%s%s",
      settings.from_server()
          ? "vLLM would not start, as its KV cache cannot serve one request of the max seq len: "
          : "",
      FormatCount(deployment.blocks.value_or(0), "block"), FormatCount(length, "token"),
      FormatCount(needed),
      FormatBytes(static_cast<double>(needed) * static_cast<double>(deployment.paging.block_bytes)),
      held > 0 ? absl::StrFormat(", or lower --max-model-len to %d", held) : "",
      AndUnitHint(settings, kSetting.kv_cache_memory_bytes));
}

Tokens CheckedLength(const Settings& settings, const Deployment& deployment, Tokens length) {
  const Tokens held = LengthHeld(settings, deployment.paging, deployment.blocks, length);
  if (held < length) RefuseSmallPool(settings, deployment, length, held);
  return length;
}

// With the block that is never used.
std::optional<Blocks> BlocksForOneRequest(const Deployment& deployment) {
  const Blocks blocks = deployment.blocks.value_or(0);
  if (!deployment.admission.reserves_limit || blocks == 0) return deployment.blocks;
  return static_cast<Blocks>(std::bit_floor(static_cast<std::uint64_t>(blocks - 1))) + 1;
}

// The model's limit, or vLLM's lower default for it if the requests fit that.
std::optional<Tokens> WantedLength(const Settings& settings, Deployment& deployment,
                                   Tokens longest) {
  const Tokens usual = deployment.layout.traits.default_model_len;
  if (usual > 0 && (longest <= usual || settings.from_server())) return usual;
  if (usual > 0) {
    deployment.warnings.push_back(absl::StrFormat(
        "vLLM stops this model at %s unless it is given --max-model-len; the longest request is %s",
        FormatCount(usual, "token"), FormatCount(longest)));
  }
  return deployment.layout.max_model_len;
}

// As much of `limit` as the pool holds.
Tokens FittedLength(const Settings& settings, Deployment& deployment, std::optional<Tokens> limit,
                    Tokens longest) {
  const Tokens wanted = limit.value_or(kLongestSequence);
  const Tokens held =
      LengthHeld(settings, deployment.paging, BlocksForOneRequest(deployment), wanted);
  if (held == 0) RefuseSmallPool(settings, deployment, 1, 0);
  if (held == wanted) return limit.value_or(LengthFor(longest));
  deployment.length_limited_by_pool = true;
  if (limit || held < longest) {
    deployment.warnings.push_back(
        absl::StrFormat("--max-model-len is %s, the most that the pool holds; %s is %s. A real "
                        "server starts only with "
                        "--max-model-len %d",
                        FormatCount(held), limit ? "the model's limit" : "the longest request",
                        FormatCount(limit.value_or(longest)), held));
  }
  return held;
}

Tokens ChooseLength(Settings& settings, Deployment& deployment, Tokens longest) {
  if (const std::optional<Tokens> given = settings.Find(kSetting.max_model_len)) {
    CheckModelLimit(settings, deployment);
    return CheckedLength(settings, deployment, *given);
  }
  const bool is_auto = settings.Has(kSetting.max_model_len);
  settings.Unset(kSetting.max_model_len);
  const std::optional<Tokens> limit = WantedLength(settings, deployment, longest);
  if (limit && settings.from_server() && !is_auto && !deployment.admission.reserves_limit) {
    return CheckedLength(settings, deployment, *limit);
  }
  return FittedLength(settings, deployment, limit, longest);
}

// A log gives the pool's bytes to a hundredth of a GiB, and its tokens exactly.
void TakeLoggedPool(const Settings& settings, Deployment& deployment, Tokens tokens) {
  const Layout& layout = deployment.layout;
  const Tokens usual = layout.traits.default_model_len > 0 ? layout.traits.default_model_len
                                                           : layout.max_model_len.value_or(tokens);
  const Tokens length =
      std::min({settings.Find(kSetting.max_model_len).value_or(usual), tokens, kLongestSequence});
  const Blocks per_request = BlocksToStart(settings, deployment.paging, length) - 1;
  const LoggedShare share = LoggedShareOf(deployment).value_or(LoggedShare{per_request, length});
  const double blocks = std::ceil(static_cast<double>(tokens) * static_cast<double>(share.blocks) /
                                  static_cast<double>(share.tokens));
  const double bytes = blocks * static_cast<double>(deployment.paging.block_bytes);
  if (bytes > kMaxPoolBytes) Fail("--logged-kv-tokens would take over 64 PiB");
  if (deployment.pool_bytes &&
      std::abs(static_cast<double>(*deployment.pool_bytes) - bytes) > 0.01 * kGiB) {
    deployment.warnings.push_back(absl::StrFormat(
        "the pool is the %s given; the %s that vLLM logged would take %s with these settings",
        FormatBytes(*deployment.pool_bytes), FormatCount(tokens, "token"), FormatBytes(bytes)));
    return;
  }
  deployment.pool_bytes = static_cast<Blocks>(blocks) * deployment.paging.block_bytes;
}

// A full CUDA graph of n sequences is captured with n blocks of state.
void FitSequencesToStates(Settings& settings, Deployment& deployment) {
  const Blocks blocks = deployment.blocks.value_or(kNever);
  const std::int64_t sequences = settings.Get(kSetting.max_num_seqs);
  if (deployment.paging.state_bytes == 0 || settings.Get(kSetting.enforce_eager) ||
      sequences <= blocks) {
    return;
  }
  const std::string reason = absl::StrFormat(
      "vLLM would not start with --max-num-seqs %d, which exceeds the %s that states can take",
      sequences, FormatCount(blocks, "block"));
  if (settings.from_server()) Fail("%s: lower it to %d, or enlarge the pool", reason, blocks);
  deployment.warnings.push_back(
      absl::StrFormat("%s: give the server --max-num-seqs %d", reason, blocks));
  settings.SetDefault(kSetting.max_num_seqs, blocks);
}

}  // namespace

Tokens LengthFor(Tokens longest) {
  constexpr Tokens kLengthIfNoneIsKnown = 4096;
  return longest > 0 ? std::min(longest, kLongestSequence) : kLengthIfNoneIsKnown;
}

std::optional<LoggedShare> LoggedShareOf(const Deployment& deployment) {
  if (deployment.release.profile->rules.logs_tokens_of_requests) return std::nullopt;
  LoggedShare share = {.blocks = 0, .tokens = kNever};
  for (const GroupKind& kind : deployment.paging.kinds)
    share = {share.blocks + kind.groups, std::min(share.tokens, kind.block_size)};
  return share;
}

void CheckModelLimit(const Settings& settings, Deployment& deployment) {
  const Tokens length = settings.Get(kSetting.max_model_len);
  const Tokens limit = deployment.layout.max_model_len.value_or(kNever);
  if (length <= limit || settings.Get(kSetting.allow_long_max_model_len)) return;
  const std::string reason = absl::StrFormat(
      "--max-model-len %d is past the model's own limit of %s; the server starts with it only if "
      "max_position_embeddings is raised, as by --hf-overrides, or with --allow-long-max-model-len",
      length, FormatCount(limit, "token"));
  // Earlier releases and SGLang derive the limit otherwise, as from a YaRN factor.
  const bool is_sure = deployment.release.caveat.empty() && !deployment.slot_pools;
  if (settings.from_server() && is_sure) Fail("vLLM would not start: %s", reason);
  deployment.warnings.push_back(reason);
}

void SizeBlockPool(Settings& settings, Deployment& deployment, Tokens longest) {
  if (const std::optional<Tokens> logged = settings.Find(kSetting.logged_kv_tokens)) {
    TakeLoggedPool(settings, deployment, *logged);
  }
  if (deployment.pool_bytes) {
    deployment.blocks = *deployment.pool_bytes / deployment.paging.block_bytes;
  }
  const Tokens length = ChooseLength(settings, deployment, longest);
  if (BlocksToStart(settings, deployment.paging, length) >
      kMaxPoolBytes / deployment.paging.block_bytes) {
    Fail("one request of %s would take over 64 PiB: lower --max-model-len",
         FormatCount(length, "token"));
  }
  deployment.limits = LimitsAt(settings, length);
  settings.SetDefault(kSetting.max_model_len, length);
  SetBatchDefaults(settings, length);
  if (settings.Is(kSetting.engine, "vllm")) FitSequencesToStates(settings, deployment);
  deployment.max_running = settings.Get(kSetting.max_num_seqs);
  // This changes no block's bytes and no request's count of blocks, so the length still stands.
  if (!deployment.limits.prefix_caching) {
    deployment.placement.state_block_size = length;
    deployment.paging = PageLayout(deployment.layout, deployment.placement);
  }
}

}  // namespace kvsim::internal
