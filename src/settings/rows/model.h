// The settings of the model, and how it is split over GPUs.
#pragma once

#include "kvsim/layout.h"
#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct ModelRows {
  TextSetting model{
      {.name = "model",
       .help = "A built-in name such as llama-3.1-8b, a layout file, or a Hugging Face model: its "
               "config.json, its folder, or its id if it is in the local Hub cache.",
       .commands = kForModel,
       .placeholder = "MODEL",
       .path = true,
       .one_for_both_sides = true}};
  IntSetting layers{{.name = "layers",
                     .help = "In place of --model: the layers of a uniform model.",
                     .commands = kForModel,
                     .min = 1,
                     .max = kMaxLayers,
                     .one_for_both_sides = true}};
  IntSetting kv_heads{{.name = "kv-heads",
                       .help = "The KV heads in each of those layers.",
                       .commands = kForModel,
                       .min = 1,
                       .max = kMaxWidth,
                       .one_for_both_sides = true}};
  IntSetting head_dim{{.name = "head-dim",
                       .help = "The width of each of those heads.",
                       .commands = kForModel,
                       .min = 1,
                       .max = kMaxWidth,
                       .one_for_both_sides = true}};
  IntSetting sliding_window{
      {.name = "sliding-window",
       .help = "The tokens that each of those layers can read; by default all.",
       .commands = kForModel,
       .min = 1,
       .max = kMaxTokens,
       .one_for_both_sides = true}};
  TextSetting kv_cache_dtype{
      {.name = "kv-cache-dtype",
       .fallback = "auto",
       .help =
           "The cache's number format. auto is 16 bits, unless the checkpoint names a format for "
           "its cache.",
       .commands = kForModel,
       .words = "auto|bfloat16|float16|fp8|fp8_e4m3|fp8_e5m2|fp8_inc|fp8_ds_mla|fp8_per_token_head|"
                "int8|int8_per_token_head|int4|int4_per_token_head|nvfp4"}};
  IntSetting tensor_parallel_size{{.name = "tensor-parallel-size",
                                   .fallback = "1",
                                   .help = "The GPUs that share each layer.",
                                   .commands = kForModel,
                                   .min = 1,
                                   .max = 1024,
                                   .alias = "-tp"}};
  IntSetting pipeline_parallel_size{{.name = "pipeline-parallel-size",
                                     .fallback = "1",
                                     .help = "The stages that the layers are split into.",
                                     .commands = kForModel,
                                     .min = 1,
                                     .max = 1024,
                                     .alias = "-pp"}};
  IntSetting max_model_len{
      {.name = "max-model-len",
       .help =
           "The most tokens in a prompt and its output. Default: the model's limit, or what the "
           "pool holds if that is less; with neither, the longest request.",
       .commands = kForRun | kForSize,
       .min = 1,
       .max = 2 * kMaxTokens,
       .words = "auto|-1"}};
};

}  // namespace kvsim::internal
