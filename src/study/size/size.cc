#include "kvsim/size.h"

#include <algorithm>
#include <span>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/deployment/deployment.h"
#include "study/size/parallelism.h"
#include "study/size/with_vllm.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr std::size_t kMaxSizeRows = 10'000;

// Empty if the setting has no value.
std::vector<std::int64_t> CountsIn(const Settings& settings, const char* name) {
  std::vector<std::int64_t> counts;
  if (!settings.Has(name)) return counts;
  for (const auto item : absl::StrSplit(settings.Text(name), ',')) {
    const std::string text(absl::StripAsciiWhitespace(item));
    const std::optional<std::int64_t> count = ParseCount(text);
    if (!count || *count < 1 || *count > 2 * kMaxTokens) {
      Fail("--%s takes whole numbers from 1 to %s, such as 2048,8K; got \"%.60s\"", name,
           FormatCount(2 * kMaxTokens), text);
    }
    counts.push_back(*count);
  }
  return counts;
}

// What one group holds in the step that computes token number `length`, its prompt being done.
Blocks BlocksWhileDecoding(const GroupKind& kind, Tokens length, const HoldingLimits& limits) {
  if (kind.retention == Retention::kState) return MostBlocksHeld(kind, length, limits);
  const Tokens readable = Payload{kind.retention, kind.window, 1}.At(length);
  return CeilDiv(length, kind.block_size) - (length - readable) / kind.block_size;
}

// A set of sequences' share of one of the engine's pools.
struct PoolShare {
  std::optional<std::int64_t> capacity;  // usable blocks, or SGLang's slots
  Bytes unit_bytes = 0;
  std::int64_t used = 0;
};

std::vector<PoolShare> SharesOf(const Deployment& deployment, std::span<const Tokens> lengths) {
  const Paging& paging = deployment.paging;
  const auto blocks_of = [&](const GroupKind& kind) {
    Blocks blocks = 0;
    for (const Tokens length : lengths)
      blocks += BlocksWhileDecoding(kind, length, deployment.limits);
    return kind.groups * blocks;
  };
  if (!deployment.slot_pools) {
    PoolShare share = {deployment.blocks, paging.block_bytes, paging.rings * std::ssize(lengths)};
    if (share.capacity) --*share.capacity;
    for (const GroupKind& kind : paging.kinds) share.used += blocks_of(kind);
    return {share};
  }
  const SlotPools& pools = *deployment.slot_pools;
  std::vector<PoolShare> shares;
  for (const GroupKind& kind : paging.kinds) {
    const bool is_state = kind.retention == Retention::kState;
    const SlotPool& pool = is_state ? pools.state : kind.window > 0 ? pools.window : pools.full;
    shares.push_back({pool.slots, pool.slot_bytes,
                      is_state ? (1 + pools.tracking_slots) * std::ssize(lengths)
                               : blocks_of(kind) * pools.page_size});
  }
  return shares;
}

// `copies` of a set of sequences.
SizeRow RowOf(const Deployment& deployment, std::span<const Tokens> lengths, std::int64_t copies) {
  const Paging& paging = deployment.paging;
  const std::vector<PoolShare> shares = SharesOf(deployment, lengths);
  Bytes allocated = 0;
  for (const PoolShare& share : shares) {
    if (share.used > kMaxPoolBytes / share.unit_bytes / copies) {
      Fail("that batch would take over 64 PiB: ask about fewer or shorter sequences");
    }
    allocated += copies * share.used * share.unit_bytes;
  }
  Tokens tokens = 0;
  Bytes logical = 0;
  for (const Tokens length : lengths) {
    tokens += length;
    logical += paging.LogicalBytes(length);
  }
  const std::int64_t sequences = std::ssize(lengths);
  SizeRow row = {.tokens = tokens,
                 .batch = copies * sequences,
                 .logical_bytes = copies * logical,
                 .allocated_bytes = allocated,
                 .blocks = allocated / paging.block_bytes};
  if (deployment.weights)
    row.total_gpu_bytes = allocated + *deployment.weights + deployment.overhead;
  if (deployment.pool_bytes && deployment.blocks) {
    // In a mixed batch, a sequence is the batch's mean.
    const auto fitting = [&](std::int64_t pool, std::int64_t used) {
      return static_cast<std::int64_t>(absl::int128(pool) * sequences / used);
    };
    std::int64_t paged = kNever;
    for (const PoolShare& share : shares)
      paged = std::min(paged, fitting(share.capacity.value_or(0), share.used));
    row.held = {fitting(*deployment.pool_bytes, std::max<Bytes>(logical, 1)), paged};
  }
  return row;
}

void AddPoolFigures(const Deployment& deployment, SizeResult& result) {
  const Paging& paging = deployment.paging;
  result.blocks_per_request =
      MostBlocksHeld(paging, deployment.limits.max_model_len, deployment.limits);
  if (const auto& pools = deployment.slot_pools) {
    result.other_pools = {pools->window.exists() ? pools->window.slots : std::nullopt,
                          pools->state.exists() ? pools->state.slots : std::nullopt,
                          deployment.max_running};
  }
  if (!deployment.pool_bytes || !deployment.blocks) return;
  result.pool.bytes = deployment.pool_bytes;
  if (paging.payloads.size() == 1 && paging.payloads[0].retention == Retention::kFull) {
    result.token_slots = *deployment.pool_bytes / std::max<Bytes>(paging.token_bytes, 1);
  }
  if (deployment.slot_pools) return;
  result.max_concurrency =
      static_cast<double>(*deployment.blocks) / static_cast<double>(result.blocks_per_request);
}

void AddPrefillFigures(const Side& side, SizeResult& result) {
  result.prefill = {.replicas = side.settings.Get(kSetting.replicas),
                    .gpus = GpusOf(side.settings),
                    .pool = DescribePool(side.deployment, side.settings)};
  result.gpus += GpusOf(side.settings);
  RecordPrefillSide(side.settings, result.settings);
}

std::vector<std::string> SizeWarnings(const Deployment& deployment, const Settings& settings,
                                      Tokens longest) {
  std::vector<std::string> warnings = settings.warnings();
  for (const std::string& warning : deployment.warnings) warnings.push_back(warning);
  if (longest > deployment.limits.max_model_len) {
    warnings.push_back(absl::StrFormat("%s are sized, but a request ends at --max-model-len, %s",
                                       FormatCount(longest, "token"),
                                       FormatCount(deployment.limits.max_model_len)));
  }
  return warnings;
}

}  // namespace

SizeResult SizeDeployment(const Settings& settings) {
  ModelCache models;
  return SizeDeployment(settings, models);
}

SizeResult internal::SizeDeployment(const Settings& settings, ModelCache& models) {
  const std::vector<Tokens> lengths = CountsIn(settings, "lengths");
  std::vector<Tokens> tokens = CountsIn(settings, "tokens");
  std::vector<std::int64_t> batches = CountsIn(settings, "batch");
  if (!lengths.empty() && !(tokens.empty() && batches.empty())) {
    Fail("--lengths is one mixed batch, in place of --tokens and --batch: give one or the other");
  }
  if (batches.empty()) batches = {1};
  if (tokens.size() * batches.size() > kMaxSizeRows) {
    Fail("--tokens by --batch may have %s rows at most", FormatCount(kMaxSizeRows));
  }
  const std::vector<Tokens>& asked = lengths.empty() ? tokens : lengths;
  const Tokens longest = asked.empty() ? 0 : std::ranges::max(asked);

  Settings effective = settings;
  Deployment deployment = Deploy(effective, longest, {}, &models);
  const std::optional<Side> prefill = DeployPrefillSide(settings, deployment, longest, {}, &models);
  if (asked.empty()) tokens = {deployment.limits.max_model_len};
  SizeResult result = {.engine = deployment.release.Followed(),
                       .warnings = SizeWarnings(deployment, settings, longest),
                       .model = DescribeModel(deployment),
                       .gpus = GpusOf(effective),
                       .pool = DescribePool(deployment, effective),
                       .settings = effective};
  AddPoolFigures(deployment, result);
  if (prefill) AddPrefillFigures(*prefill, result);
  if (!lengths.empty()) result.rows.push_back(RowOf(deployment, lengths, 1));
  for (const Tokens& length : tokens) {
    for (const std::int64_t batch : batches) {
      result.rows.push_back(RowOf(deployment, {&length, 1}, batch));
    }
  }
  result.parallelism = SplitsOfGpus(settings, deployment, longest, models);
  return result;
}

}  // namespace kvsim
