#include "base/quantity.h"
#include "cli/batch_options.h"
#include "kvsim/report.h"

namespace kvsim::internal {
namespace {

constexpr Option kFitOptions[] = {
    Recorded(
        {"find", "SETTING",
         "The smallest kv-cache-memory-bytes, num-gpu-blocks-override or replicas, or the largest "
         "rate-scale. [kv-cache-memory-bytes]"}),
    Recorded({"require", "CONDITION...",
              "What must hold, of any metric in kvsim run --json, such as 'latency.ttft_ms.p99 <= "
              "2000'."}),
    Recorded({"repeats", "N", "A value passes only if N runs with jittered arrivals pass too."}),
    Recorded({"clock-error", "SHARE",
              "Also find the answers for steps this much faster and slower. [15% on the roofline, "
              "else 0]"}),
    kHtmlOption,
    kJobsOption,
};

std::optional<double> ClockErrorOption(const Invocation& call) {
  const std::optional<std::string> text = call.Value("clock-error");
  if (!text) return std::nullopt;
  const double share = ParseShare(*text).value_or(-1);
  if (share < 0 || share > 0.9) Fail("--clock-error must be from 0 to 90%%, got \"%s\"", *text);
  return share;
}

int FitSetting(Invocation& call) {
  OutputFile* const html = call.Open("html");
  ProgressBar progress;
  const BatchOptions options = BatchOptionsOf(call, progress);
  const FitQuery query{.find = call.Value("find").value_or("kv-cache-memory-bytes"),
                       .require = call.Values("require"),
                       .repeats = RepeatsOption(call),
                       .clock_error = ClockErrorOption(call)};
  FitResult result = Fit(call.Source(), call.settings, query, options);
  call.Record(result.summary);
  if (html) html->Write(HtmlReport(result, options));
  call.Finish(result.summary, [&] { return TextReport(result); });
  return call.result.emplace<FitResult>(std::move(result)).answer ? 0 : 1;
}

}  // namespace

Command FitCommand() {
  return {.name = "fit",
          .operands = "TRACE...",
          .summary = "Find the smallest pool or fleet, or the highest load, that meets conditions.",
          .example =
              "kvsim fit traces/chat.jsonl --model llama-3.1-8b --require 'preemptions.total == 0'",
          .settings = kForRun,
          .options = kFitOptions,
          .run = FitSetting};
}

}  // namespace kvsim::internal
