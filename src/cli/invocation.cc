#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "cli/command.h"
#include "cli/log.h"

namespace kvsim {

std::vector<std::string> Invocation::Values(std::string_view option) const {
  const auto found = options.find(option);
  return found == options.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Invocation::Value(std::string_view option) const {
  const std::vector<std::string> values = Values(option);
  if (values.empty()) return std::nullopt;
  return values.back();
}

std::optional<std::int64_t> Invocation::Count(std::string_view option, std::int64_t min,
                                              std::int64_t max) const {
  const std::optional<std::string> text = Value(option);
  if (!text) return std::nullopt;
  const std::optional<std::int64_t> count = ParseCount(*text);
  if (!count || *count < min || *count > max) {
    Fail("--%s must be a whole number from %s to %s, got \"%s\"", option, FormatCount(min),
         FormatCount(max), *text);
  }
  return count;
}

OutputFile* Invocation::Open(std::string_view option) {
  const std::optional<std::string> path = Value(option);
  return path ? &outputs.Open(*path) : nullptr;
}

TraceSource Invocation::Source() const {
  return host.trace ? TraceSource(host.trace) : TraceSource(operands);
}

BatchOptions Invocation::Batch() const {
  return {.replay = {.on_progress = [poll = host.poll](std::int64_t /*ended*/) { poll(); },
                     .policies = policies}};
}

void Invocation::Finish(const Json& result, const std::function<std::string()>& text) {
  outputs.Commit();
  if (host.take_report) {
    host.take_report(result, Printable(text()));
    return;
  }
  for (const Json& warning : result.value("warnings", Json::array())) {
    LogWarning(warning.get<std::string>());
  }
  Print(Has("json") ? result.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'
                    : Printable(text()));
}

}  // namespace kvsim
