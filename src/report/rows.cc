#include "report/rows.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {

std::string RowsText(Rows rows) {
  std::string alignment;
  std::vector<std::string> upper;
  for (std::string& cell : rows[0]) {
    alignment += alignment.empty() ? 'l' : cell == "notes" ? 'w' : 'r';
    const std::size_t newline = cell.find('\n');
    upper.push_back(newline == std::string::npos ? "" : cell.substr(0, newline));
    cell.erase(0, newline + 1);
  }
  TextTable table(alignment);
  if (!std::ranges::all_of(upper, &std::string::empty)) table.Add(upper);
  for (std::vector<std::string>& row : rows) table.Add(std::move(row));
  return table.ToString();
}

std::string Paragraphs(std::string_view lead, const std::vector<std::string>& texts) {
  std::string lines;
  for (const std::string& text : texts) lines += Wrap(lead, text);
  return lines;
}

std::string FactsText(const Facts& facts) {
  std::string lines;
  for (const Fact& fact : facts) lines += Wrap(absl::StrFormat("%-12s ", fact.name), fact.text);
  return lines;
}

Facts DeploymentFacts(const std::vector<const RunSummary*>& runs) {
  const auto facts_of = [](const RunSummary& run) {
    const char* const pool = run.prefill            ? "Decode pool"
                             : run.replicas.empty() ? "Pool"
                                                    : "Each pool";
    return Facts{{"Engine", run.engine},
                 {"GPUs", GpusText(run)},
                 {"Model", run.model.description},
                 {pool, run.pool.description},
                 {"Step time", run.clock.description}};
  };
  if (runs.empty()) return {};
  const Facts first = facts_of(*runs[0]);
  Facts facts = first;
  for (const RunSummary* run : runs) {
    const Facts other = facts_of(*run);
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (other[i].text != first[i].text) facts[i].text = first[i].text + " (in the first row)";
    }
  }
  return facts;
}

std::string GpusText(const RunSummary& run) {
  const std::int64_t gpus = run.deployment.gpus;
  const std::int64_t pools = std::max<std::int64_t>(std::ssize(run.replicas), 1);
  std::string text =
      run.clock.gpu ? absl::StrFormat("%d x %s", gpus, *run.clock.gpu) : FormatCount(gpus, "GPU");
  if (pools == 1) return text + (gpus == 1 ? "" : "; bytes are those of each GPU");

  int replicas = run.fleet.replicas;
  if (run.prefill) {
    absl::StrAppendFormat(&text, " in %d prefill and %s", run.prefill->replicas,
                          FormatCount(replicas, "decode replica"));
    replicas += run.prefill->replicas;
  } else {
    text += " in " + FormatCount(replicas, "replica");
  }
  const char* const owner = pools > replicas ? "data-parallel rank" : "replica";
  if (gpus == pools) return text + "; bytes are summed over the GPUs";
  return text + absl::StrFormat("; bytes are those of one GPU in each %s, summed over the %s",
                                owner, FormatCount(pools, owner));
}

std::string ShareText(std::optional<double> share) { return MetricText("fraction", share); }

std::string MillisecondsText(std::optional<double> milliseconds) {
  return milliseconds ? FormatDuration(*milliseconds * kMillisecond) : "-";
}

std::string ErrorText(std::optional<double> share) {
  return share ? absl::StrFormat("%+.1f%%", 100 * *share) : "-";
}

std::string Capitalized(std::string_view text) {
  std::string result(text);
  if (!result.empty()) result[0] = absl::ascii_toupper(result[0]);
  return result;
}

}  // namespace kvsim::internal
