#include "base/quantity.h"
#include "base/text.h"
#include "cli/batch_options.h"
#include "kvsim/report.h"

namespace kvsim::internal {
namespace {

constexpr Option kFitOptions[] = {
    Recorded({"find", "SETTING",
              "The smallest kv-cache-memory-bytes, num-gpu-blocks-override, replicas or "
              "prefill-replicas, or the largest rate-scale. [kv-cache-memory-bytes]"}),
    Recorded({"require", "CONDITION...",
              "What must hold, of any metric in kvsim run --json, such as 'latency.ttft_ms.p99 <= "
              "2000'."}),
    Recorded({"allow", "WAY,WAY", "Let requests be rejected, truncated or timed_out."}),
    Recorded({"repeats", "N", "The answer must pass N runs with jittered arrivals too. [8]"}),
    Recorded({"clock-error", "SHARE",
              "Plan for steps this much slower than predicted. [the step time's expected error]"}),
    Recorded({"gpu-price", "NAME=PRICE,...",
              "What each GPU costs an hour, to rank the candidates of lists by. [fewest GPUs]"}),
    kHtmlOption,
    kJobsOption,
    kRayOption,
    kVerboseOption,
};

std::vector<std::string> ItemsOfOption(const Invocation& call, std::string_view option) {
  const std::string list = call.Value(option).value_or("");
  std::vector<std::string> items;
  for (const std::string_view item : SplitAt(',', list)) items.emplace_back(Trimmed(item));
  return items;
}

std::map<std::string, double> GpuPricesOption(const Invocation& call) {
  std::map<std::string, double> prices;
  for (const std::string& item : ItemsOfOption(call, "gpu-price")) {
    const std::vector<std::string_view> parts = SplitAt('=', item);
    const std::optional<double> price = parts.size() == 2 ? ParseReal(parts[1]) : std::nullopt;
    if (!price) Fail("--gpu-price takes NAME=PRICE, such as h100=2.5,h200=3; got \"%s\"", item);
    if (!prices.emplace(Trimmed(parts[0]), *price).second) {
      Fail("--gpu-price names %s twice", parts[0]);
    }
  }
  return prices;
}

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
                       .repeats = RepeatsOption(call, FitQuery().repeats),
                       .clock_error = ClockErrorOption(call),
                       .allow = ItemsOfOption(call, "allow"),
                       .gpu_prices = GpuPricesOption(call)};
  FitResult result = Fit(call.Source(), Sweep{call.settings, call.axes}, query, options);
  progress.Erase();
  call.Record(result.summary);
  if (html) html->Write(HtmlReport(result));
  call.Finish(result.summary, [&] { return TextReport(result); });
  return call.reply.result.emplace<FitResult>(std::move(result)).answer ? 0 : 1;
}

}  // namespace

Command FitCommand() {
  return {.name = "fit",
          .operands = "TRACE...",
          .summary =
              "Find the least memory, fewest or cheapest GPUs, or most load that meets conditions.",
          .example =
              "kvsim fit traces/chat.jsonl --model llama-3.1-8b --require 'preemptions.total == 0'",
          .settings = kForRun,
          .takes_lists = true,
          .options = kFitOptions,
          .run = FitSetting};
}

}  // namespace kvsim::internal
