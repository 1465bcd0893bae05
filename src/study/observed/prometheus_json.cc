#include <simdjson.h>

#include <optional>
#include <string>

#include "base/fail.h"
#include "base/quantity.h"
#include "study/observed/series.h"

namespace kvsim::internal {
namespace {

namespace dom = simdjson::dom;

Series SeriesOfResult(dom::element result) {
  if (result["values"].error() != simdjson::SUCCESS) {
    Fail("a series has no \"values\"; ask /api/v1/query_range, and not /api/v1/query");
  }
  Series series;
  for (const auto [label, value] : dom::object(result["metric"])) {
    (label == "__name__" ? series.name : series.labels[std::string(label)]) =
        std::string_view(value);
  }
  for (const dom::element pair : dom::array(result["values"])) {
    // A value is text, so that it can be NaN or infinite. Those are gaps.
    const dom::element written = pair.at(1);
    const std::optional<double> value =
        written.is_number() ? static_cast<double>(written) : ParseReal(std::string_view(written));
    if (value) series.samples.push_back({DateFromSeconds(static_cast<double>(pair.at(0))), *value});
  }
  return series;
}

// The API wraps its results; promtool prints them bare.
dom::array ResultsOfReply(dom::element reply) {
  if (reply.is_array()) return reply;
  if (std::string_view error; reply["error"].get(error) == simdjson::SUCCESS) {
    Fail("the query failed: %s", error.substr(0, 200));
  }
  return reply["data"]["result"];
}

}  // namespace

std::vector<Series> ReadPrometheusJson(const std::string& file, std::string_view text) {
  const simdjson::padded_string padded(text);
  dom::parser parser;
  std::vector<Series> all;
  try {
    // The replies to several queries may follow one another.
    dom::document_stream replies = parser.parse_many(padded, padded.size());
    for (const dom::element reply : replies) {
      for (const dom::element result : ResultsOfReply(reply)) all.push_back(SeriesOfResult(result));
    }
    if (replies.truncated_bytes() > 0) Fail("the JSON is cut short");
  } catch (const simdjson::simdjson_error& error) {
    Fail("%s: not the JSON of a Prometheus range query: %s", file, error.what());
  } catch (const Error& error) {
    Fail("%s: %s", file, error.what());
  }
  return all;
}

}  // namespace kvsim::internal
