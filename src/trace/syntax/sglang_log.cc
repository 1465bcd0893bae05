// SGLang's server log with --log-requests. Among its other lines, a finished request is either JSON
// or Python's notation:
//
//   [2026-01-05 10:00:02] Finish: obj=GenerateReqInput(rid='a', input_ids=[1, 2], ...),
//       out={'meta_info': {'prompt_tokens': 2, 'completion_tokens': 9, 'e2e_latency': 0.4}}
#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "trace/syntax/json_rows.h"
#include "trace/syntax/readers.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
// A request's own text comes later in its line than this, so it cannot pass for a mark.
constexpr std::size_t kLogPrefixBytes = 160;

bool IsFinishLine(std::string_view line) {
  const std::string_view prefix = line.substr(0, kLogPrefixBytes);
  return prefix.find("Finish: ") < prefix.find("obj=") && Contains(prefix, "obj=");
}

std::size_t JsonEventStart(std::string_view line) {
  const std::string_view prefix = line.substr(0, kLogPrefixBytes);
  const std::size_t event = prefix.find(R"("event": "request.)");
  return event < prefix.find("obj=") ? prefix.rfind('{', event) : kNowhere;
}

// The text from the end of `key` up to the first of `ends`; empty if `key` is not there.
std::string_view ValueAfter(std::string_view text, std::string_view key, std::string_view ends) {
  const std::size_t at = text.find(key);
  if (at == kNowhere) return {};
  text.remove_prefix(at + key.size());
  return text.substr(0, text.find_first_of(ends));
}

void FillFromFinishLine(std::string_view line, Columns& columns, Record& record) {
  const auto set = [&](std::string_view name, std::string_view text) {
    if (const Column* column = columns.Find(name)) record.SetCell(*column, text);
  };
  const std::size_t out = line.rfind(", out={");
  const std::size_t meta = line.rfind("'meta_info': {");
  if (meta == kNowhere || !Contains(line.substr(meta), "}}")) {
    Fail("this Finish line has no whole meta_info; is it cut short?");
  }
  const std::string_view request = line.substr(0, out);
  const std::string_view facts = line.substr(meta);
  set("event", "request.finished");
  set("timestamp", ValueAfter(line.substr(0, line.find("Finish: ")), "[", "]").substr(0, 19));
  set("obj.input_ids", ValueAfter(request, " input_ids=[", "]"));
  set("obj.sampling_params.max_new_tokens", ValueAfter(request, "'max_new_tokens': ", ",}"));
  set("out.output_ids", ValueAfter(line.substr(request.size()), "'output_ids': [", "]"));
  set("out.meta_info.finish_reason.type", ValueAfter(facts, "'finish_reason': {'type': '", "'"));
  set("out.meta_info.prompt_tokens", ValueAfter(facts, "'prompt_tokens': ", ",}"));
  set("out.meta_info.completion_tokens", ValueAfter(facts, "'completion_tokens': ", ",}"));
  set("out.meta_info.request_received_ts", ValueAfter(facts, "'request_received_ts': ", ",}"));
  set("rid", ValueAfter(facts, "'id': '", "'"));
  set("obj.session_id", ValueAfter(request, " session_id='", "'"));
  set("obj.lora_path", ValueAfter(request, " lora_path='", "'"));
  set("obj.extra_key", ValueAfter(request, " extra_key='", "'"));
  set("obj.cache_salt", ValueAfter(request, " cache_salt='", "'"));
  set("out.meta_info.cached_tokens", ValueAfter(facts, "'cached_tokens': ", ",}"));
  set("out.meta_info.first_token_latency", ValueAfter(facts, "'first_token_latency': ", ",}"));
  set("out.meta_info.e2e_latency", ValueAfter(facts, "'e2e_latency': ", ",}"));
}

}  // namespace

bool ReadSglangLog(std::string_view first, Lines& lines, Collector& collector) {
  if (!IsFinishLine(first) && JsonEventStart(first) == kNowhere) return false;
  Columns& columns = collector.UseFormat(RecogniseFormat({}, "sglang"));
  JsonRows events(collector);
  Record record;
  for (std::optional<std::string_view> line = first; line; line = lines.Next()) {
    collector.AtLine(lines.number(), [&] {
      if (const std::size_t start = JsonEventStart(*line); start != kNowhere) {
        events.Read(line->substr(start), lines.number());
      } else if (IsFinishLine(*line)) {
        record.Clear();
        FillFromFinishLine(*line, columns, record);
        collector.Take(record);
      }
    });
  }
  return true;
}

}  // namespace kvsim::internal
