#include "report/trace_text.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"

namespace kvsim::internal {
namespace {

std::string TraceHeadline(const Json& stats) {
  std::string text = FormatCount(stats["requests"], "request");
  if (!stats["sessions"].is_null()) text += " in " + FormatCount(stats["sessions"], "session");
  text += stats["span_s"].is_null()
              ? " with no times"
              : " over " + FormatDuration(stats["span_s"].get<double>() * kSecond);
  if (stats["skipped"] > 0) text += "; " + FormatCount(stats["skipped"], "row") + " skipped";
  return text;
}

std::string TraceReuse(const Json& stats) {
  const auto share = [&](const Json& hits) {
    return absl::StrFormat("an unlimited cache would hit %s of prompt tokens (%s)",
                           FormatPercent(hits.get<double>() / stats["input_tokens"].get<double>()),
                           FormatCount(hits));
  };
  if (!stats["ideal_hit_tokens"].is_null()) {
    return absl::StrCat(share(stats["ideal_hit_tokens"]), ", in blocks of ",
                        FormatCount(stats["trace_block_size"]));
  }
  if (!stats["inferred_hit_tokens"].is_null()) {
    return "inferred, not recorded: " + share(stats["inferred_hit_tokens"]);
  }
  return "unknown: the trace does not show which prompts share a prefix";
}

std::string TraceSpreads(const Json& stats) {
  TextTable table;
  table.Add({"", "total", "mean", "p50", "p90", "p99", "max"});
  const auto add = [&](std::vector<std::string> row, const Json& spread, const auto& format) {
    for (const char* key : {"mean", "p50", "p90", "p99", "max"}) row.push_back(format(spread[key]));
    table.Add(std::move(row));
  };
  const auto count = [](double value) { return FormatCount(std::llround(value)); };
  add({"prompt tokens", FormatCount(stats["input_tokens"])}, stats["input_length"], count);
  add({"output tokens", FormatCount(stats["output_tokens"])}, stats["output_length"], count);
  if (const Json& rates = stats["requests_per_s"]; !rates.is_null()) {
    add({absl::StrFormat("requests/s, by %.3g s", rates["window_s"].get<double>()), ""}, rates,
        [&](double rate) { return rate < 100 ? absl::StrFormat("%.3g", rate) : count(rate); });
  }
  return table.ToString();
}

}  // namespace

std::string TraceText(const Json& stats) {
  std::string text = Wrap("Format   ", stats["format"].get<std::string>());
  text += Wrap("Holds    ", TraceHeadline(stats));
  text += Wrap("Reuse    ", TraceReuse(stats));
  for (const Json& model : stats["models"]) {
    if (&model - &stats["models"].front() == 8) break;
    text += Wrap("Model    ", absl::StrFormat("%s: %s", model["name"].get<std::string>(),
                                              FormatCount(model["requests"], "request")));
  }
  for (const Json& note : stats["assumptions"]) text += Wrap("Assumed  ", note.get<std::string>());
  return text + "\n" + TraceSpreads(stats);
}

}  // namespace kvsim::internal
