// The settings of the scheduler.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct SchedulerRows {
  IntSetting max_num_batched_tokens{
      {.name = "max-num-batched-tokens",
       .fallback = "8192",
       .help =
           "The most tokens in one step. With --gpu or --gpu-memory the default is that of vllm "
           "serve on such a GPU.",
       .commands = kForRun | kForSize,
       .min = 1,
       .max = 20 * kMaxTokens}};
  IntSetting max_num_seqs{
      {.name = "max-num-seqs",
       .fallback = "1024",
       .help = "The most requests that run at once. Its default, auto, follows the GPU too.",
       .commands = kForRun | kForSize,
       .min = 1,
       .max = kMaxTokens,
       .words = "auto"}};
  TextSetting performance_mode{{.name = "performance-mode",
                                .fallback = "balanced",
                                .help = "As in vLLM: throughput doubles those two defaults.",
                                .commands = kForRun | kForSize,
                                .words = "balanced|interactivity|throughput"}};
  BoolSetting enable_prefix_caching{{.name = "enable-prefix-caching",
                                     .fallback = "true",
                                     .help = "Share and keep the blocks of common prefixes.",
                                     .commands = kForRun | kForSize}};
  BoolSetting enable_chunked_prefill{{.name = "enable-chunked-prefill",
                                      .fallback = "true",
                                      .help = "Split a prompt over steps.",
                                      .commands = kForRun | kForSize}};
  BoolSetting async_scheduling{{.name = "async-scheduling",
                                .fallback = "true",
                                .help = "Plan a step before the one ahead of it has ended.",
                                .commands = kForRun | kForSize}};
  IntSetting async_scheduling_depth{{.name = "async-scheduling-depth",
                                     .fallback = "2",
                                     .help = "The most steps that are planned and have not ended.",
                                     .commands = kForRun | kForSize,
                                     .min = 2,
                                     .max = 64,
                                     .engine = RuleOf::kVllm}};
  RealSetting acceptance_length{
      {.name = "acceptance-length",
       .help = "The mean tokens that a step with drafts gives a request. The default is from "
               "published measurements of the method.",
       .min = 1,
       .max = 257}};
  IntSetting long_prefill_token_threshold{
      {.name = "long-prefill-token-threshold",
       .fallback = "0",
       .help = "The most tokens of one request in a step; 0 is no cap.",
       .max = kMaxTokens,
       .engine = RuleOf::kVllm}};
  RealSetting watermark{{.name = "watermark",
                         .fallback = "0",
                         .help = "The share of the pool that admission leaves available.",
                         .max = 1}};
  BoolSetting scheduler_reserve_full_isl{
      {.name = "scheduler-reserve-full-isl",
       .fallback = "true",
       .help = "Admit a request only if its whole prompt fits, not just its first chunk."}};
  IntSetting prefix_cache_retention_interval{
      {.name = "prefix-cache-retention-interval",
       .fallback = "0",
       .help =
           "Sliding and state layers keep a prefix reusable every this many tokens. 0 keeps only "
           "the ends of prompts and the points where they fork; None keeps all.",
       .max = kMaxTokens,
       .words = "None",
       .engine = RuleOf::kVllm}};
  BoolSetting ignore_unmodelled{
      {.name = "ignore-unmodelled",
       .fallback = "false",
       .help = "Go on without the flags in --serve, or in a YAML file, that kvsim does not model.",
       .commands = kForRun | kForSize | kForCurve,
       .one_for_both_sides = true}};
  BoolSetting fast_path{{.name = "fast-path",
                         .fallback = "true",
                         .help = "Skip over steady decoding. Results are the same without it.",
                         .one_for_both_sides = true}};
};

}  // namespace kvsim::internal
