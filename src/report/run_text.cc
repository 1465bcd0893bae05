#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "kvsim/version.h"
#include "report/ledger_text.h"
#include "report/rows.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

// A summary's metrics as text, by path. What is unknown reads "-".
class RunFigures {
 public:
  explicit RunFigures(const Json& summary) : summary_(summary) {}

  bool Knows(std::string_view path) const { return NumberAt(summary_, path).has_value(); }
  double Number(std::string_view path) const { return NumberAt(summary_, path).value_or(0); }
  std::string Count(std::string_view path) const { return FormatCount(std::llround(Number(path))); }
  std::string Count(std::string_view path, std::string_view noun) const {
    return FormatCount(std::llround(Number(path)), noun);
  }
  std::string Size(std::string_view path) const { return FormatBytes(Number(path)); }
  std::string Percent(std::string_view path) const { return MetricTextAt(summary_, path); }
  std::string Time(std::string_view path) const {
    return Knows(path) ? FormatDuration(Number(path) * (path.ends_with("_ns") ? 1 : kMillisecond))
                       : "-";
  }

 private:
  const Json& summary_;
};

std::string Labelled(std::string_view label, const std::string& text) {
  return Wrap(absl::StrFormat("%-12s", label), text);
}

std::string RunHeading(const RunResult& run) {
  const std::string engine = run.summary["engine"];
  std::string text = absl::StrFormat("kvsim %s, following %s\n", Version(), engine);
  for (const Json& alert : run.summary["alerts"]) text += Wrap("! ", alert.get<std::string>());
  return text;
}

std::string WhatWasSimulated(const RunResult& run, const RunFigures& is) {
  const EngineConfig& config = run.config;
  const Trace& trace = *run.trace;
  const std::string files =
      trace.files.size() == 1 ? trace.files[0].substr(trace.files[0].rfind('/') + 1) + ": " : "";
  std::string text = Labelled(
      "Trace",
      absl::StrFormat("%s%s%s, served in %s and %s", files, is.Count("requests.total", "request"),
                      trace.skipped > 0
                          ? absl::StrFormat(" (%s skipped)", FormatCount(trace.skipped, "row"))
                          : "",
                      is.Time("simulated_ns"), is.Count("steps", "step")));
  text += Labelled("Model", run.summary["model"]["description"]);
  text += Labelled("Pool", run.summary["pool"]["description"]);
  text += Labelled("Clock", run.summary["clock"]["description"]);
  const SchedulerConfig& scheduler = config.scheduler;
  text += Labelled("Scheduler",
                   absl::StrFormat("%s admission, %s; up to %s and %s a step; length limit %s",
                                   scheduler.admission, scheduler.queue_order,
                                   FormatCount(scheduler.max_num_batched_tokens, "token"),
                                   FormatCount(scheduler.max_num_seqs, "sequence"),
                                   FormatCount(scheduler.max_model_len)));
  std::string_view label = "Assumed";
  for (const Json& note : run.summary["assumptions"])
    text += Labelled(std::exchange(label, ""), note);
  return text;
}

std::string LedgerBesideChart(const RunResult& run) {
  TextTable table("ll");
  std::vector<std::string> ledger = LedgerLines(run);
  std::vector<std::string> chart = ChartLines(run);
  chart.resize(ledger.size());
  for (std::size_t i = 0; i < ledger.size(); ++i) table.Add({ledger[i] + "  ", chart[i]});
  return table.ToString();
}

std::string HitsInWords(const RunResult& run, const RunFigures& is) {
  if (!run.config.cache.prefix_caching) return "none: prefix caching is off";
  if (!is.Knows("prefix.hit_rate")) return "unknown";
  std::string text = is.Percent("prefix.hit_rate") + " of prompt tokens";
  if (is.Number("prefix.resolution_tokens") > is.Number("pool.block_size")) {
    absl::StrAppendFormat(&text, "; the trace shows no sharing finer than %s",
                          is.Count("prefix.resolution_tokens", "token"));
  }
  return text;
}

std::string PreemptionsInWords(const RunFigures& is) {
  if (is.Number("preemptions.total") == 0) return "none";
  return absl::StrFormat(
      "%s (%s), first at %s; %s computed again", is.Count("preemptions.total", "time"),
      is.Count("preemptions.requests", "request"), is.Time("preemptions.first.time_ns"),
      is.Count("tokens.recomputed", "token"));
}

std::string RunFindings(const RunResult& run, const RunFigures& is) {
  std::string text = Labelled(
      "Waste", !is.Knows("ledger.mean.waste_fraction")
                   ? "unknown: no request held memory for any time"
                   : absl::StrFormat(
                         "%s of the bytes that requests hold; allocation peaks at %s, at %s",
                         is.Percent("ledger.mean.waste_fraction"),
                         is.Size("ledger.peak.allocated_bytes"), is.Time("ledger.peak_time_ns")));
  text += Labelled("Prefix hits", HitsInWords(run, is));
  text += Labelled("Preempted", PreemptionsInWords(is));
  text += Labelled(
      "Load",
      absl::StrFormat(
          "%.1f running (peak %s), %.1f waiting (peak %s); %.2f requests/s, %s output tokens/s",
          is.Number("concurrency.mean"), is.Count("concurrency.peak"), is.Number("queue.mean"),
          is.Count("queue.peak"), is.Number("throughput.requests_per_s"),
          is.Count("throughput.output_tokens_per_s")));
  if (run.config.host.bytes > 0) {
    text += Labelled(
        "Host tier",
        absl::StrFormat("%s hit; %s of %s held at the peak; %s stored and %s loaded; loading took "
                        "%s and saved %s of prefill",
                        is.Count("offload.hit_tokens", "token"),
                        is.Size("offload.resident_bytes.peak"), is.Size("offload.capacity_bytes"),
                        is.Size("offload.stored_bytes"), is.Size("offload.loaded_bytes"),
                        is.Time("offload.load_ms"), is.Time("offload.prefill_saved_ms")));
  }
  if (run.config.replicas > 1) {
    text +=
        Labelled("Replicas",
                 absl::StrFormat("%d, %s; the busiest computes %.2f times the mean; %s duplicated",
                                 run.config.replicas, run.config.router,
                                 is.Number("fleet.imbalance.computed_tokens"),
                                 is.Size("fleet.duplicated_bytes")));
  }
  if (is.Knows("slo.attainment")) {
    text +=
        Labelled("SLO", absl::StrFormat("%s of requests within %s", is.Percent("slo.attainment"),
                                        run.summary["settings"]["slo"].get<std::string>()));
  }
  return text;
}

std::string LatencyTable(const RunFigures& is) {
  TextTable table;
  const std::vector<std::string> heading = {"Latency", "mean", "p50", "p90", "p99", "max"};
  table.Add(heading);
  for (const auto& [label, name] : {std::pair("  in the queue", "queue"),
                                    {"  to first token", "ttft"},
                                    {"  per output token", "tpot"},
                                    {"  while preempted", "stall"},
                                    {"  end to end", "e2e"}}) {
    if (name == std::string_view("stall") && is.Number("preemptions.total") == 0) continue;
    std::vector<std::string> row = {label};
    for (std::size_t i = 1; i < heading.size(); ++i)
      row.push_back(is.Time(absl::StrFormat("latency.%s_ms.%s", name, heading[i])));
    table.Add(row);
  }
  return table.ToString();
}

// A row for each replica or priority, if there are several.
std::string BreakdownTable(const std::string& title, const Json& parts) {
  constexpr std::size_t kMostRows = 16;
  if (parts.size() < 2) return "";
  Rows rows = BreakdownRows(title, parts);
  rows.resize(std::min(rows.size(), 1 + kMostRows));
  return absl::StrFormat("\n%s%s", RowsText(rows),
                         parts.size() > kMostRows ? "(--json has them all)\n" : "");
}

}  // namespace

std::string TextReport(const RunResult& run) {
  const RunFigures figures(run.summary);
  return absl::StrJoin({RunHeading(run), WhatWasSimulated(run, figures), LedgerBesideChart(run),
                        RunFindings(run, figures), LatencyTable(figures)},
                       "\n") +
         BreakdownTable("Priority", run.summary["by_priority"]) +
         BreakdownTable("Replica", run.summary["replicas"]);
}

}  // namespace kvsim
