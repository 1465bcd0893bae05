#include "model/cache_dtype.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/names.h"

namespace kvsim::internal {
namespace {

constexpr CacheDtype kNvfp4 = {"nvfp4", 4, 1, 16};

constexpr auto kCacheDtypes = std::to_array<CacheDtype>({
    {"auto", 16},
    {"float32", 32},
    {"bfloat16", 16},
    {"float16", 16},
    {"fp8", 8},
    {"fp8_e4m3", 8},
    {"fp8_e5m2", 8},
    {"fp8_inc", 8},
    {"fp8_ds_mla", 8, 4, 128, 16},
    {"fp8_per_token_head", 8, 4},
    {"int8", 8, 4},
    {"int8_per_token_head", 8, 4},
    {"int4", 4, 4},
    {"int4_per_token_head", 4, 4},
    kNvfp4,
    {"nvfp4_4over6", 4, 1, 16},
    {"nvfp4_ds_mla", 4, 1, 16, 8},
});

CacheCost VectorCost(std::int64_t numbers, const CacheDtype& dtype) {
  if (numbers == 0) return {};
  const Bytes payload = CeilDiv(numbers * dtype.bits, 8);
  const std::int64_t scales =
      dtype.numbers_per_scale > 0 ? CeilDiv(numbers, dtype.numbers_per_scale) : 1;
  return {payload, payload + scales * dtype.scale_bytes};
}

std::int64_t HeadWidthAmong(std::int64_t heads, const LayerCache& cache) {
  if (cache.copied_dim == 0) return cache.head_dim;
  const auto width = static_cast<std::uint64_t>(cache.head_dim + cache.copied_dim / heads);
  return static_cast<std::int64_t>(std::bit_ceil(width));
}

}  // namespace

std::vector<std::string> CacheDtypeNames() { return NamesIn(kCacheDtypes); }

const CacheDtype& FindCacheDtype(std::string_view name, const Layout& layout) {
  if (name == "auto" && !layout.kv_cache_dtype.empty()) name = layout.kv_cache_dtype;
  const auto* found = std::ranges::find(kCacheDtypes, name, &CacheDtype::name);
  if (found == kCacheDtypes.end()) {
    Fail("--kv-cache-dtype must be one of %s, got \"%s\"", absl::StrJoin(CacheDtypeNames(), ", "),
         std::string(name));
  }
  return *found;
}

std::int64_t HeadsPerGpu(const LayerCache& cache, int gpus) {
  if (cache.kv_heads % gpus != 0 && gpus % cache.kv_heads != 0) {
    Fail("--tensor-parallel-size %d cannot share out %d KV heads: use a divisor or a multiple",
         gpus, cache.kv_heads);
  }
  return CeilDiv(cache.kv_heads, gpus) + cache.copied_heads;
}

CacheCost RowCost(const LayerCache& cache, const CacheDtype& dtype, int gpus) {
  const CacheDtype format =
      cache.is_buffer() ? CacheDtype{.bits = static_cast<int>(cache.buffer_bits)} : dtype;
  const std::int64_t rope = format.rope_bits > 0 ? cache.rope_dim : 0;
  const std::int64_t heads = HeadsPerGpu(cache, gpus);
  const CacheCost k = VectorCost(HeadWidthAmong(heads, cache) - rope, format);
  const CacheCost v = VectorCost(cache.v_head_dim, format);
  const Bytes rope_bytes = rope * format.rope_bits / 8;
  return {heads * (k.payload + v.payload + rope_bytes), heads * (k.stored + v.stored + rope_bytes)};
}

CacheDtype UsualIndexFormat(const LayerCache& cache) {
  return cache.is_latent() ? CacheDtype{"fp8", 8, 4, 128} : CacheDtype{"bf16"};
}

CacheCost IndexKeyCost(const LayerCache& cache, const CacheDtype& format) {
  const int bits = static_cast<int>(cache.index_bits);
  const CacheDtype own = bits == kNvfp4.bits ? kNvfp4 : CacheDtype{.bits = bits};
  return VectorCost(cache.index_dim, own.bits > 0 ? own : format);
}

CacheCost CostPerGpu(const LayerCache& cache, const CacheDtype& dtype, int gpus) {
  if (cache.retention == Retention::kState) {
    const Bytes share = CeilDiv(cache.state_bytes, gpus);
    return {share, share};
  }
  const CacheCost row = RowCost(cache, dtype, gpus);
  const CacheCost key = IndexKeyCost(cache, UsualIndexFormat(cache));
  return {row.payload / cache.tokens_per_row + key.payload / cache.tokens_per_index,
          row.stored / cache.tokens_per_row + key.stored / cache.tokens_per_index};
}

}  // namespace kvsim::internal
