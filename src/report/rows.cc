#include "report/rows.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/text_table.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {

std::string RowsText(Rows rows) {
  std::string alignment;
  std::vector<std::string> upper;
  for (std::string& cell : rows[0]) {
    alignment += alignment.empty() || cell == "notes" ? 'l' : 'r';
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

std::vector<std::string> DeploymentLines(std::vector<const Json*> runs) {
  std::erase_if(runs, [](const Json* run) { return !run->contains("model"); });
  if (runs.empty()) return {};
  std::vector<std::string> lines;
  for (const auto& [label, path] : {std::pair("Rules", "/engine"),
                                    {"Model", "/model/description"},
                                    {"Pool", "/pool/description"},
                                    {"Clock", "/clock/description"}}) {
    const Json::json_pointer place(path);
    const std::string text = runs[0]->at(place);
    const auto differs = [&](const Json* run) { return run->at(place) != text; };
    lines.push_back(absl::StrFormat(
        "%s: %s%s", label, text, std::ranges::any_of(runs, differs) ? " (in the first run)" : ""));
  }
  return lines;
}

std::string DeploymentText(const std::vector<const Json*>& runs) {
  std::string text;
  for (const std::string_view line : DeploymentLines(runs)) {
    const std::size_t colon = line.find(':');
    text += Wrap(absl::StrFormat("%-7s", line.substr(0, colon)), line.substr(colon + 2));
  }
  return text.empty() ? text : text + "\n";
}

Rows BreakdownRows(const std::string& title, const Json& parts) {
  std::vector<std::pair<const char*, const char*>> columns = {
      {"requests", "requests.total"},         {"finished", "requests.finished"},
      {"hit\nrate", "prefix.hit_rate"},       {"preemptions", "preemptions.total"},
      {"queue\np99", "latency.queue_ms.p99"}, {"TTFT\np50", "latency.ttft_ms.p50"},
      {"TTFT\np99", "latency.ttft_ms.p99"}};
  if (parts.front().contains("ledger")) {
    columns.insert(columns.end(), {{"tokens\ncomputed", "tokens.computed"},
                                   {"peak\nallocated", "ledger.peak.allocated_bytes"}});
  }
  Rows rows = {{title}};
  for (const auto& [name, metric] : columns) rows[0].emplace_back(name);
  for (const auto& part : parts.items()) {
    rows.push_back({part.key()});
    for (const auto& [name, metric] : columns) {
      rows.back().push_back(MetricTextAt(part.value(), metric));
    }
  }
  return rows;
}

}  // namespace kvsim::internal
