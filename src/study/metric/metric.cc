#include "kvsim/metric.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/suggest.h"

namespace kvsim {

using namespace internal;

namespace {

bool IsMetric(const Json& value) { return value.is_primitive() && !value.is_string(); }

void CollectMetricPaths(const Json& value, const std::string& path,
                        std::vector<std::string>& paths) {
  if (IsMetric(value)) paths.push_back(path);
  if (!value.is_structured() || path == "settings") return;
  for (const auto& item : value.items()) {
    CollectMetricPaths(item.value(), path.empty() ? item.key() : path + "." + item.key(), paths);
  }
}

const Json* ChildAt(const Json& value, const std::string& key) {
  if (value.is_array()) {
    std::size_t index = 0;
    return absl::SimpleAtoi(key, &index) && index < value.size() ? &value[index] : nullptr;
  }
  const auto found = value.find(key);
  return found == value.end() ? nullptr : &*found;
}

}  // namespace

const Json& MetricAt(const Json& summary, std::string_view path) {
  const std::string dotted = absl::StrReplaceAll(std::string(path), {{"[", "."}, {"]", ""}});
  const Json* value = &summary;
  for (const auto key : absl::StrSplit(dotted, '.')) {
    if (value && !value->is_null()) value = ChildAt(*value, std::string(key));
  }
  if (!value || !IsMetric(*value)) {
    const std::string hint = DidYouMean(dotted, MetricPaths(summary));
    Fail("unknown metric \"%s\"%s", path,
         hint.empty() ? "; kvsim run --json shows them all" : hint);
  }
  return *value;
}

std::vector<std::string> MetricPaths(const Json& summary) {
  std::vector<std::string> paths;
  CollectMetricPaths(summary, "", paths);
  return paths;
}

}  // namespace kvsim
