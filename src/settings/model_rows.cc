#include "kvsim/layout.h"
#include "settings/table.h"

namespace kvsim {
namespace {

constexpr Commands kForModel = kForRun | kForSize | kForCurve;

constexpr Setting kModelRows[] = {
    {.name = "model",
     .help = "A Hugging Face config.json or its folder, a Hub id in the local Hub cache, a layout "
             "file, or a built-in name such as llama-3.1-8b.",
     .commands = kForModel,
     .placeholder = "MODEL",
     .path = true},
    {.name = "layers",
     .type = SettingType::kInt,
     .help = "In place of --model: the layers of a uniform model.",
     .commands = kForModel,
     .min = 1,
     .max = kMaxLayers},
    {.name = "kv-heads",
     .type = SettingType::kInt,
     .help = "The KV heads in each of those layers.",
     .commands = kForModel,
     .min = 1,
     .max = kMaxWidth},
    {.name = "head-dim",
     .type = SettingType::kInt,
     .help = "The width of each of those heads.",
     .commands = kForModel,
     .min = 1,
     .max = kMaxWidth},
    {.name = "sliding-window",
     .type = SettingType::kInt,
     .help = "The tokens that each of those layers can read; by default all.",
     .commands = kForModel,
     .min = 1,
     .max = kMaxTokens},
    {.name = "kv-cache-dtype",
     .fallback = "auto",
     .help = "The cache's number format. auto is 16 bits, unless the checkpoint names a format for "
             "its cache.",
     .commands = kForModel,
     .words = "auto|bfloat16|float16|fp8|fp8_e4m3|fp8_e5m2|fp8_inc|fp8_ds_mla|fp8_per_token_head|"
              "int8|int8_per_token_head|int4|int4_per_token_head|nvfp4"},
    {.name = "tensor-parallel-size",
     .type = SettingType::kInt,
     .fallback = "1",
     .help = "The GPUs that share each layer.",
     .commands = kForModel,
     .min = 1,
     .max = 1024,
     .alias = "-tp"},
    {.name = "pipeline-parallel-size",
     .type = SettingType::kInt,
     .fallback = "1",
     .help = "The stages that the layers are split into.",
     .commands = kForModel,
     .min = 1,
     .max = 1024,
     .alias = "-pp"},
    {.name = "max-model-len",
     .type = SettingType::kInt,
     .help = "The most tokens in a prompt and its output. Default: the model's limit, or what the "
             "pool holds if that is less; with neither, the longest request.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = 2 * kMaxTokens,
     .words = "auto|-1"},
};

constexpr Setting kPoolRows[] = {
    {.name = "block-size",
     .type = SettingType::kInt,
     .fallback = "16",
     .help = "The tokens in a block. Some models force larger blocks.",
     .commands = kForModel,
     .min = 1,
     .max = kMaxTokens},
    {.name = "num-gpu-blocks-override",
     .type = SettingType::kInt,
     .help = "The pool, in blocks, one of which is never used.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = kMaxPoolBytes},
    {.name = "kv-cache-memory-bytes",
     .type = SettingType::kSize,
     .help = "Failing that, the pool in bytes per GPU.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = kMaxPoolBytes},
    {.name = "gpu",
     .help = "Failing that, the pool is what this GPU has left: h100, a100-80gb, rtx-4090 and so "
             "on. It also sets the clock. With no pool and no GPU, the pool is unbounded.",
     .commands = kForRun | kForSize,
     .placeholder = "NAME"},
    {.name = "gpu-memory",
     .type = SettingType::kSize,
     .help = "The memory of one GPU. Default: that of --gpu.",
     .commands = kForRun | kForSize,
     .min = 1,
     .max = kMaxPoolBytes},
    {.name = "gpu-memory-utilization",
     .type = SettingType::kReal,
     .fallback = "0.92",
     .help = "The share of that memory for weights, overhead and the pool.",
     .commands = kForRun | kForSize,
     .max = 1},
    {.name = "weights",
     .type = SettingType::kSize,
     .help = "The weights on each GPU. Default: from the model's safetensors index, or else "
             "estimated from its config.",
     .commands = kForRun | kForSize,
     .max = kMaxWeightBytes},
    {.name = "overhead",
     .type = SettingType::kSize,
     .help = "Activations and buffers on each GPU. Default: an estimate fitted to vLLM's logs.",
     .commands = kForRun | kForSize,
     .max = kMaxPoolBytes},
    {.name = "disable-hybrid-kv-cache-manager",
     .type = SettingType::kBool,
     .fallback = "false",
     .help = "Allocate sliding and chunked layers as if they were full.",
     .commands = kForRun | kForSize},
    {.name = "step-time",
     .fallback = "roofline",
     .help = "roofline, from the model and the GPU; linear:BASE_NS,TOKEN_NS,CONTEXT_NS; or "
             "fixed:PREFILL_MS,DECODE_MS.",
     .placeholder = "CLOCK",
     .commas = Commas::kBeforeLetter},
};

constexpr Setting kSizeRows[] = {
    {.name = "tokens",
     .help = "The lengths to size. Default: --max-model-len.",
     .commands = kForSize,
     .placeholder = "N,...",
     .commas = Commas::kLiteral},
    {.name = "batch",
     .help = "The numbers of sequences to size, at each of those lengths. Default: 1.",
     .commands = kForSize,
     .placeholder = "N,...",
     .commas = Commas::kLiteral},
    {.name = "lengths",
     .help = "In place of those two: the lengths of one mixed batch.",
     .commands = kForSize,
     .placeholder = "N,...",
     .commas = Commas::kLiteral},
};

}  // namespace

SettingArea ModelSettings() { return {"Model", kModelRows}; }
SettingArea PoolSettings() { return {"Pool and clock", kPoolRows}; }
SettingArea SizeSettings() { return {"Sequences to size", kSizeRows}; }

}  // namespace kvsim
