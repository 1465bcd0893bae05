#include <cstdint>
#include <utility>

#include "base/fail.h"
#include "base/quantity.h"
#include "cli/batch_options.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/progress_bar.h"
#include "kvsim/report.h"
#include "report/table_csv.h"
#include "settings/rows.h"
#include "study/run/simulate.h"
#include "study/trace/workload.h"

namespace kvsim::internal {
namespace {

constexpr Option kRunOptions[] = {
    {"steps-out", "FILE", "Write a CSV row for each step, with its ledger."},
    {"requests-out", "FILE", "Write a CSV row for each request."},
    {"timeline-out", "FILE", "Write a CSV row for each interval: the ledger's mean and true peak."},
    {"interval", "TIME", "The length of those intervals. [1s]"},
    {"details", "",
     "Add the whole setup, and tables of latency, misses, holders, tenants, priorities and "
     "replicas."},
    kHtmlOption,
    {"verbose", "", "Log why each request waits or is preempted.", "-v"},
};

std::optional<Nanos> TimelineInterval(const Invocation& call) {
  if (!call.Has("timeline-out") && !call.Has("interval")) return std::nullopt;
  const std::string text = call.Value("interval").value_or("1s");
  const std::optional<Nanos> interval = ParseDuration(text);
  if (!interval || *interval <= 0)
    Fail("--interval must be a time such as 1s or 100ms, got \"%s\"", text);
  return interval;
}

// Each interval costs time, so the timeline is only as fine as what will be drawn from it.
std::int64_t IntervalsDrawn(const Invocation& call) {
  constexpr std::int64_t kForTextChart = 256;
  if (call.Has("html") || call.embedder.keeps_results) return ReplayOptions().max_intervals;
  return call.Has("json") ? 1 : kForTextChart;
}

RunResult ReadAndRun(const Invocation& call, ReplayOptions options) {
  ProgressBar progress;
  const auto show_replay = [&](const Trace& trace) {
    progress.Erase();
    options.on_progress = [&,
                           all = static_cast<double>(trace.requests.size())](std::int64_t ended) {
      call.embedder.poll();
      if (options.on_diagnostic) return;  // the bar would share its lines
      progress.Show("replaying", static_cast<double>(ended) / all);
    };
  };
  if (call.Has("requests-out") || call.embedder.keeps_results || call.embedder.trace) {
    std::shared_ptr<const Trace> trace = call.ReadTrace(progress);
    show_replay(*trace);
    return Run(std::move(trace), call.settings, options);
  }
  Trace trace = LoadOwnTrace(call.operands, call.settings, call.ShowReading(progress));
  show_replay(trace);
  return RunWithoutOutcomes(std::move(trace), call.settings, options);
}

int RunTrace(Invocation& call) {
  const std::optional<Nanos> interval = TimelineInterval(call);
  ReplayOptions options{.interval = interval,
                        .max_intervals = IntervalsDrawn(call),
                        .timeline_peaks = call.Has("timeline-out") || call.Has("html"),
                        .policies = call.policies};
  options.timeline_means_only = !options.timeline_peaks && !call.embedder.keeps_results;
  options.timeline_merges_idle =
      !call.Has("html") && !call.embedder.keeps_results && !call.settings.Has(kSetting.observed);
  OutputFile* const steps = call.Open("steps-out");
  OutputFile* const requests = call.Open("requests-out");
  OutputFile* const timeline = call.Open("timeline-out");
  OutputFile* const html = call.Open("html");
  if (call.Has("verbose")) options.on_diagnostic = LogDebug;
  if (steps) options.on_step = StepCsvWriter(*steps);

  RunResult run = ReadAndRun(call, std::move(options));

  if (requests) WriteCsv(RequestTable(run), *requests);
  if (timeline) WriteTimelineCsv(run, *interval, *timeline);
  if (html) html->Write(HtmlReport(run));
  const Detail detail = call.Has("details") ? Detail::kAll : Detail::kOneScreen;
  call.Finish(run.summary, [&] { return TextReport(run, detail); });
  call.reply.result = std::move(run);
  return 0;
}

}  // namespace

Command RunCommand() {
  return {.name = "run",
          .operands = "TRACE...",
          .summary = "Replay a trace, and report logical payload against allocated bytes.",
          .example = "kvsim run traces/chat.jsonl --model llama-3.1-8b --gpu h100",
          .settings = kForRun,
          .options = kRunOptions,
          .run = RunTrace};
}

}  // namespace kvsim::internal
