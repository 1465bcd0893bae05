#include "kvsim/metric.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "base/text.h"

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

const Json* ChildAt(const Json& value, std::string_view key) {
  if (value.is_array()) {
    std::size_t index = 0;
    return absl::SimpleAtoi(ToAbsl(key), &index) && index < value.size() ? &value[index] : nullptr;
  }
  const auto found = value.find(key);
  return found == value.end() ? nullptr : &*found;
}

// A key may hold dots itself, as a tenant's name can, so each dot is tried as its end.
const Json* Descend(const Json& value, std::string_view path) {
  if (value.is_null()) return &value;
  for (std::size_t dot = path.find('.'); dot != std::string_view::npos;
       dot = path.find('.', dot + 1)) {
    const Json* child = ChildAt(value, path.substr(0, dot));
    if (const Json* found = child ? Descend(*child, path.substr(dot + 1)) : nullptr) return found;
  }
  return ChildAt(value, path);
}

}  // namespace

const Json& MetricAt(const Json& summary, std::string_view path) {
  const std::string dotted = absl::StrReplaceAll(std::string(path), {{"[", "."}, {"]", ""}});
  const Json* value = Descend(summary, path);
  if (!value) value = Descend(summary, dotted);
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
