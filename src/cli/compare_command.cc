#include "cli/batch_options.h"
#include "kvsim/report.h"
#include "report/compare_csv.h"

namespace kvsim::internal {
namespace {

constexpr Option kCompareOptions[] = {
    Recorded({"repeats", "N",
              "Also run every row N times with jittered arrivals, to give it a spread."}),
    {"csv", "FILE", "Write a CSV row for each run, with every metric."},
    kHtmlOption,
    kJobsOption,
    kRayOption,
    kVerboseOption,
};

int CompareRuns(Invocation& call) {
  OutputFile* const csv = call.Open("csv");
  OutputFile* const html = call.Open("html");
  ProgressBar progress;
  const BatchOptions options = BatchOptionsOf(call, progress);
  CompareResult result =
      Compare(call.Source(), {call.settings, call.axes}, RepeatsOption(call, 0), options);
  if (csv) WriteCsv(result, *csv);
  call.Record(result.summary);
  if (html) html->Write(HtmlReport(result));
  progress.Erase();
  call.Finish(result.summary, [&] { return TextReport(result); });
  call.reply.result = std::move(result);
  return 0;
}

}  // namespace

Command CompareCommand() {
  return {
      .name = "compare",
      .operands = "TRACE...",
      .summary = "Replay a trace under every combination of lists, or at block sizes 16 to 256.",
      .example =
          "kvsim compare traces/chat.jsonl --model llama-3.1-8b --gpu h100 --block-size 16,64",
      .settings = kForRun,
      .takes_lists = true,
      .options = kCompareOptions,
      .run = CompareRuns};
}

}  // namespace kvsim::internal
