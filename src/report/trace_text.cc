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
  if (!stats["tenants"].is_null()) text += " from " + FormatCount(stats["tenants"], "tenant");
  text += stats["span_s"].is_null()
              ? " with no times"
              : " over " + FormatDuration(stats["span_s"].get<double>() * kSecond);
  if (stats["skipped"] > 0) text += "; " + FormatCount(stats["skipped"], "row") + " skipped";
  return text;
}

std::string TraceReuse(const Json& stats) {
  if (stats["max_hit_rate"].is_null()) {
    return "unknown: the trace does not show which prompts share a prefix";
  }
  const std::string most = FormatPercent(stats["max_hit_rate"]);
  if (stats["sharing"] == "cached_tokens") {
    return absl::StrCat("the log's cached_tokens show that ", most,
                        " of prompt tokens can be hit; only its text or ids could show more");
  }
  std::string text =
      absl::StrCat("an unlimited cache would hit at most ", most, " of prompt tokens");
  if (stats["sharing"] == "sessions") text = "inferred, not recorded: " + text;
  if (stats["trace_block_size"] > 1) {
    absl::StrAppend(&text, "; ", FormatPercent(stats["ideal_hit_rate"]), " (",
                    FormatCount(stats["ideal_hit_tokens"]),
                    ") repeat an earlier prompt's blocks of ",
                    FormatCount(stats["trace_block_size"]));
  }
  if (!stats["logged_hit_rate"].is_null()) {
    absl::StrAppend(&text, "; the log's server hit ", FormatPercent(stats["logged_hit_rate"]));
  }
  return text;
}

std::string TraceBreaks(const Json& breaks) {
  constexpr int kMostShown = 4;
  constexpr double kLeastShown = 0.001;
  std::string text;
  int shown = 0;
  for (const Json& found : breaks) {
    if (++shown > kMostShown || found["lost_fraction"] < kLeastShown) break;
    text += Wrap("Break    ",
                 absl::StrFormat(
                     "%s. Mending it would gain %s of prompt tokens (%s, in %s)",
                     found["where"].get<std::string>(), FormatPercent(found["lost_fraction"]),
                     FormatCount(found["lost_tokens"]), FormatCount(found["requests"], "request")));
    // Quoted as JSON, so that the log's control characters do not reach the terminal.
    if (found.contains("example"))
      text +=
          Wrap("         ", found["example"].dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return text;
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
  text += TraceBreaks(stats["prefix_breaks"]);
  for (const Json& model : stats["models"]) {
    if (&model - &stats["models"].front() == 8) break;
    text += Wrap("Model    ", absl::StrFormat("%s: %s", model["name"].get<std::string>(),
                                              FormatCount(model["requests"], "request")));
  }
  for (const Json& note : stats["assumptions"]) text += Wrap("Assumed  ", note.get<std::string>());
  return text + "\n" + TraceSpreads(stats);
}

}  // namespace kvsim::internal
