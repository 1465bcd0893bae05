// The settings of clients and statistics.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct ClientRows {
  IntSetting max_concurrency{
      {.name = "max-concurrency",
       .help = "Closed-loop clients: a request is sent when fewer than this many are open. Arrival "
               "times then give only the order, unless --request-rate is set.",
       .min = 1,
       .max = kMaxTokens}};
  IntSetting max_tokens{
      {.name = "max-tokens",
       .help =
           "The max_tokens of requests whose rows state none; exact gives each its true length. "
           "Default: all that the length limit leaves.",
       .min = 1,
       .max = kMaxTokens,
       .words = "exact"}};
  BoolSetting ignore_eos{
      {.name = "ignore-eos",
       .fallback = "false",
       .help =
           "The clients set ignore_eos, as benchmarks do. SGLang and LightLLM then expect every "
           "output to reach its cap."}};
  DurationSetting request_timeout{
      {.name = "request-timeout",
       .help = "A client gives up this long after sending, unless it has its last token.",
       .min = 1,
       .max = kMaxTime}};
  DurationSetting warmup{
      {.name = "warmup",
       .fallback = "0s",
       .help = "Leave this first part of the run out of the ledger's means and peaks, and its "
               "arrivals out of latency, hit rate, throughput and SLO attainment.",
       .max = kMaxTime}};
  TextSetting slo{
      {.name = "slo",
       .help = "Limits on queue, ttft, tpot, stall or e2e time, such as ttft=2s,tpot=50ms.",
       .placeholder = "LIMITS",
       .commas = Commas::kLiteral}};
  BoolSetting misses{{.name = "misses",
                      .fallback = "true",
                      .help = "Give each prompt token that missed the prefix cache a cause."}};
  BoolSetting holders{
      {.name = "holders",
       .help = "Follow who holds each block, which takes time. Default: on if the trace has "
               "tenants, request ids or several priorities."}};
  TextSetting observed{
      {.name = "observed",
       .help = "Compare the run with the real engine's metrics: the JSON of a Prometheus range "
               "query, or Grafana's CSV.",
       .placeholder = "FILE",
       .commas = Commas::kLiteral,
       .path = true}};
  TextSetting observed_start{
      {.name = "observed-start",
       .help = "When the trace's first request arrived in those metrics: a date, or a time after "
               "their first sample. Default: the trace's own date, or the engine's first work.",
       .placeholder = "WHEN",
       .commas = Commas::kLiteral}};
  IntSetting seed{
      {.name = "seed",
       .fallback = "0",
       .help = "Seeds every random draw.",
       .commands = kForRun | kForCurve | kForTraceStats | kForTraceConvert | kForTraceGenerate,
       .max = 0x1p63}};
};

}  // namespace kvsim::internal
