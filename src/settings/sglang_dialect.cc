// The flags of SGLang's launch_server. It has hundreds, so those not named here are ignored.
#include <algorithm>

#include "base/quantity.h"
#include "settings/server_flags.h"

namespace kvsim::internal {
namespace {

constexpr ServerDialect::Meaning kSglangMeanings[] = {
    {"model-path model", "model"},
    {"tp tp-size tensor-parallel-size", "tensor-parallel-size"},
    {"pp pp-size pipeline-parallel-size", "pipeline-parallel-size"},
    {"dp dp-size data-parallel-size", "replicas"},
    {"page-size", "block-size"},
    {"context-length", "max-model-len"},
    {"kv-cache-dtype", "kv-cache-dtype"},
    {"quantization", "quantization"},
    {"mem-fraction-static mem-fraction mem-frac", "gpu-memory-utilization"},
    {"max-total-tokens", "num-gpu-blocks-override"},
    {"max-running-requests", "max-num-seqs"},
    {"chunked-prefill-size", "max-num-batched-tokens"},
    {"schedule-policy", "scheduling-policy"},
    {"schedule-conservativeness", "schedule-conservativeness"},
    {"radix-eviction-policy", "eviction"},
    {"disable-radix-cache disable-radix", "enable-prefix-caching", "false"},
    {"enable-mixed-chunk", "batching", "mixed"},
    {"disable-hybrid-swa-memory", "disable-hybrid-kv-cache-manager", "true"},
    // These two come from AdaptSglangFlags.
    {"unchunked", "enable-chunked-prefill", "false"},
    {"overhead", "overhead"},
};

constexpr ServerDialect::Unmodelled kSglangUnmodelled[] = {
    {"speculative-*", "speculative decoding"},
    {"disaggregation-mode enable-pdmux", "disaggregation"},
    {"enable-lora lora-paths", "LoRA"},
    {"enable-dp-attention", "data-parallel attention"},
    {"*cp-size *context-parallel*", "context parallelism", "1"},
    {"enable-hierarchical-cache enable-lmcache enable-hisparse",
     "SGLang's host tier; see --kv-offloading-size"},
    {"enable-priority-scheduling", "SGLang's priority preemption"},
    {"retraction-policy", "another order of retraction; see --victim", "length"},
    {"load-balance-method", "another router; see --router", "auto round_robin"},
    {"max-queued-requests", "a bounded queue; see --admission"},
    {"max-prefill-tokens prefill-max-requests enable-dynamic-chunking",
     "a second limit on prefill"},
    {"swa-full-tokens-ratio max-mamba-cache-size mamba-full-memory-ratio mamba-ssm-dtype",
     "separate pools for each kind of layer"},
    {"json-model-override-args", "a changed model; give its config.json to --model"},
    {"dtype", "a 32-bit cache", "auto half float16 bfloat16"},
    {"cpu-offload-* offload-*", "weights in host memory", "0"},
    {"is-embedding", "a model that does not generate"},
};

}  // namespace

const ServerDialect& SglangDialect() {
  static constexpr ServerDialect kDialect = {.name = "SGLang",
                                             .exempt = "json-model-override-args.rope-*",
                                             .meanings = kSglangMeanings,
                                             .unmodelled = kSglangUnmodelled,
                                             .ignored = "*"};
  return kDialect;
}

void AdaptSglangFlags(std::vector<ServerFlag>& flags) {
  const auto count_of = [](const ServerFlag& flag) {
    return flag.values.empty() ? std::nullopt : ParseCount(flag.values[0]);
  };
  Tokens page = 1;
  Tokens chunk = 16384;  // the largest default
  for (const ServerFlag& flag : flags) {
    if (flag.name == "page-size") page = std::max<Tokens>(count_of(flag).value_or(1), 1);
    if (flag.name == "chunked-prefill-size") chunk = count_of(flag).value_or(chunk);
  }
  // The input limit does nothing unless it is below the chunk size.
  std::erase_if(flags, [&](const ServerFlag& flag) {
    return flag.name == "max-prefill-tokens" && chunk > 0 && count_of(flag) >= chunk;
  });
  bool has_fraction = false;
  for (ServerFlag& flag : flags) {
    const std::optional<std::int64_t> count = count_of(flag);
    if (flag.name == "chunked-prefill-size" && chunk <= 0) flag = {"unchunked", {}, flag.where};
    if (flag.name == "max-total-tokens" && count)
      flag.values = {std::to_string(std::min(*count, kMaxPoolBytes) / page + 1)};
    if (flag.name == "kv-cache-dtype" && flag.values == std::vector<std::string>{"bf16"})
      flag.values = {"bfloat16"};
    has_fraction = has_fraction || flag.name.starts_with("mem-frac");
  }
  // That fraction covers the weights and the pool alone.
  if (has_fraction) flags.push_back({"overhead", {"0"}, "--serve"});
}

}  // namespace kvsim::internal
