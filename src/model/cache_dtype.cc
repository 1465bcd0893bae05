#include "model/cache_dtype.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/names.h"

namespace kvsim::internal {
namespace {

constexpr auto kCacheDtypes = std::to_array<CacheDtype>({
    {"auto", 16},
    {"bfloat16", 16},
    {"float16", 16},
    {"fp8", 8},
    {"fp8_e4m3", 8},
    {"fp8_e5m2", 8},
    {"fp8_inc", 8},
    {"fp8_ds_mla", 8},
    {"fp8_per_token_head", 8, 4},
    {"int8", 8, 4},
    {"int8_per_token_head", 8, 4},
    {"int4", 4, 4},
    {"int4_per_token_head", 4, 4},
    {"nvfp4", 4, 1, 16},
});

// Sparse-attention kernels quantise latent rows and index keys in this format.
constexpr CacheDtype kSparseFp8 = {"fp8", 8, 4, 128};

CacheCost VectorCost(std::int64_t numbers, const CacheDtype& dtype) {
  if (numbers == 0) return {};
  const Bytes payload = CeilDiv(numbers * dtype.bits, 8);
  const std::int64_t scales =
      dtype.numbers_per_scale > 0 ? CeilDiv(numbers, dtype.numbers_per_scale) : 1;
  return {payload, payload + scales * dtype.scale_bytes};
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
  return CeilDiv(cache.kv_heads, gpus);
}

CacheCost CostPerGpu(const LayerCache& cache, const CacheDtype& dtype, int gpus) {
  if (cache.retention == Retention::kState) {
    const Bytes share = CeilDiv(cache.state_bytes, gpus);
    return {share, share};
  }
  CacheCost total;
  const auto add = [&](CacheCost vector, std::int64_t copies, Tokens tokens_each) {
    total.payload += CeilDiv(vector.payload * copies, tokens_each);
    total.stored += CeilDiv(vector.stored * copies, tokens_each);
  };
  const std::int64_t heads = HeadsPerGpu(cache, gpus);
  if (cache.rope_dim > 0 && dtype.bits == 8) {
    add(VectorCost(cache.head_dim - cache.rope_dim, kSparseFp8), heads, cache.tokens_per_row);
    add(VectorCost(cache.rope_dim, CacheDtype{}), heads, cache.tokens_per_row);
  } else {
    add(VectorCost(cache.head_dim, dtype), heads, cache.tokens_per_row);
    add(VectorCost(cache.v_head_dim, dtype), heads, cache.tokens_per_row);
  }
  const bool quantised_index = dtype.bits < 16 && cache.v_head_dim == 0;
  add(VectorCost(cache.index_dim, quantised_index ? kSparseFp8 : CacheDtype{}), 1,
      cache.tokens_per_index);
  return total;
}

}  // namespace kvsim::internal
