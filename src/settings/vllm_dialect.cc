// The flags of `vllm serve` 0.33, and common ones from earlier releases.
#include "settings/server_flags.h"

namespace kvsim::internal {
namespace {

constexpr ServerDialect::Meaning kVllmMeanings[] = {
    {"tp", "tensor-parallel-size"},
    {"pp", "pipeline-parallel-size"},
    {"q", "quantization"},
    {"device-memory-utilization", "gpu-memory-utilization"},
    {"kv-cache-memory", "kv-cache-memory-bytes"},
    {"max-num-active-seqs", "max-num-seqs"},
};

constexpr ServerDialect::Unmodelled kVllmUnmodelled[] = {
    {"speculative-* sc spec-method spec-model spec-tokens num-speculative-tokens ngram-* "
     "num-lookahead-slots",
     "speculative decoding", "0"},
    {"kv-transfer-config ec-transfer-config disaggregation-mode is-prefill-worker mm-encoder-only",
     "disaggregation, or a KV connector"},
    {"enable-lora lora-modules default-mm-loras", "LoRA"},
    {"data-parallel-size dp", "data-parallel attention; for separate engines use --replicas", "1"},
    {"decode-context-parallel-size dcp prefill-context-parallel-size pcp", "context parallelism",
     "1"},
    {"diffusion-config dc", "diffusion decoding"},
    {"runner task convert", "a model that does not generate", "auto generate"},
    {"dtype", "a 32-bit cache", "auto half float16 bfloat16"},
    {"hf-overrides hf-config-path model-class-overrides",
     "a changed model; give its config.json to --model"},
    {"quantization-config", "another format of weights; state their size with --weights"},
    {"cpu-offload-* offload-*", "weights in host memory", "0 0.0 auto"},
    {"disable-sliding-window", "a model without its window"},
    {"kv-cache-dtype-skip-layers", "a cache dtype for each layer"},
    {"mamba-cache-dtype mamba-ssm-cache-dtype", "another size of state; state it in a layout file",
     "auto"},
    {"mamba-cache-mode", "another way to cache state", "align"},
    {"mamba-block-size enable-mamba-shared-prefix-checkpoint use-replayssm",
     "another way to cache state"},
    {"prefix-match-unit", "hits finer than a block"},
    {"kv-offloading-backend $VLLM_USE_SIMPLE_KV_OFFLOAD",
     "a host tier other than vLLM's native one", "native 0"},
    {"scheduler-cls", "another scheduler; see --admission"},
    {"max-num-queued-reqs max-num-queued-tokens", "a bounded queue; see --admission"},
    {"max-num-scheduled-tokens long-prefill-token-threshold-adaptive", "another token budget"},
    {"prefill-schedule-interval num-scheduler-steps max-num-partial-prefills $VLLM_USE_V1",
     "another scheduler", "1"},
};

constexpr std::string_view kVllmIgnored =
    // The HTTP server, its parsers and its logs.
    "host port uds root-path api-key ssl-* enable-ssl-refresh allow* middleware headless grpc* "
    "api-server-count asc served-model-name response-role *chat-template* *tool* *reasoning* "
    "cohere-* anthropic-* fingerprint-* sse-* h11-* return-* tokens-only trust-* *log-* *-log "
    "logging-* "
    "*logprobs* logits-* *metrics* otlp-* collect-detailed-traces *-docs disable-frontend-* "
    "enable-force-include-usage enable-prompt-* enable-request-id-headers enable-scale-out "
    "enable-server-load-tracking enable-flash-late-interaction enable-return-routed-experts "
    "enable-trace-replay enable-layerwise-nvtx-tracing *-logging enable-logging-* jit-monitor-* "
    "custom-histogram-buckets stream-interval *-timeout *-timeout-seconds "
    "fail-on-environ-validation "
    "guided-decoding-* structured-outputs-config *generation-config use-fp64-gumbel "
    // Loading the model.
    "*tokenizer* *revision hf-token config-format load-format download-dir safetensors-* "
    "model-loader-* model-impl ignore-patterns use-tqdm-on-load pt-load-* io-processor-plugin "
    "renderer-* *sleep* enable-cumem-allocator enable-nccl-* rope-* swap-space "
    // Kernels and graphs.
    "enforce-eager O* cc ac *-backend *cudagraph* cuda-graph-sizes max-seq-len-to-capture "
    "optimization-level "
    "compilation-config attention-config kernel-config disable-cascade-attn ir-op-priority "
    "monokernel "
    "enable-flashinfer-autotune mamba-ssu-algorithm *mamba-cache-*round* replayssm-buffer-len "
    "calculate-kv-scales kv-sharing-fast-prefill swa-bounded-replay prefix-caching-hash-algo "
    "use-v2-block-manager "
    // Placing the workers.
    "master-* nnodes n node-rank r numa-* device device-ids worker-* ray-* *-loading-workers "
    "disable-custom-all-reduce disable-nccl-* data-parallel-* dp? dp-* dcp-* cp-* ep "
    "*expert* *eplb* *elastic-ep* enable-ep-* *dbo* ubatch-size enable-hc-sp enable-shm-* "
    "enable-batch-sharded-sampling *fault-tolerance* "
    // Images and audio, options of features that are refused above, and the rest.
    "mm-* *-mm-* media-* video-* language-model-only *-lora* lora-* additional-config "
    "aux-output-config ec-manager-config engram-config kv-events-config pooler-config "
    "profiler-config watchdog-config watermark-config weight-transfer-config";

}  // namespace

const ServerDialect& VllmDialect() {
  static constexpr ServerDialect kDialect = {
      .name = "vLLM 0.33",
      .exempt = "seed hf-overrides.rope-* hf-overrides.max-position-embeddings",
      .meanings = kVllmMeanings,
      .shares_names = true,
      .unmodelled = kVllmUnmodelled,
      .ignored = kVllmIgnored};
  return kDialect;
}

}  // namespace kvsim::internal
