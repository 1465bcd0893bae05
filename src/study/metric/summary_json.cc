#include "study/metric/summary_json.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/fail.h"
#include "kvsim/error.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_fields.h"

namespace kvsim::internal {
namespace {

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;

std::string_view FirstKey(std::string_view path) {
  return path.substr(0, path.find_first_of(".["));
}

std::string_view AfterFirstKey(std::string_view path) {
  return path.substr(std::min(path.size(), FirstKey(path).size() + 1));
}

// Writes fields into an object: all of them, or those under the key `only`.
class FieldWriter {
 public:
  explicit FieldWriter(Json& object, std::string_view only = "") : object_(object), only_(only) {}

  void operator()(std::string_view path, const auto& value) {
    if (only_.empty() || FirstKey(path) == only_) Write(value, Place(object_, path));
  }

 private:
  static Json& Place(Json& object, std::string_view path) {
    if (path.empty()) return object;
    // An ordered object copies its members, deeply, whenever it outgrows its storage.
    constexpr std::size_t kRoom = 16;
    if (object.is_null()) object = Json::object();
    auto& members = object.get_ref<Json::object_t&>();
    if (members.size() == members.capacity()) members.reserve(std::max(kRoom, 4 * members.size()));
    return Place(object[FirstKey(path)], AfterFirstKey(path));
  }

  static void Write(const auto& record, Json& json) {
    FieldWriter writer(json);
    Fields(writer, record);
  }
  static void Write(const Scalar auto& value, Json& json) { json = value; }
  static void Write(std::int64_t value, Json& json) {
    json = value == kNever ? Json() : Json(value);
  }
  static void Write(double value, Json& json) { json = std::isnan(value) ? Json() : Json(value); }
  static void Write(const Settings& settings, Json& json) { json = settings.ToJson(); }
  template <typename T>
  static void Write(const std::optional<T>& value, Json& json) {
    if (value) Write(*value, json);
  }
  template <typename T>
  static void Write(const std::vector<T>& values, Json& json) {
    json = Json::array();
    for (const T& value : values) Write(value, json.emplace_back());
  }
  template <typename Key, typename T>
  static void Write(const std::map<Key, T>& values, Json& json) {
    json = Json::object();
    auto& members = json.get_ref<Json::object_t&>();
    members.reserve(values.size());
    for (const auto& [key, value] : values) {
      Write(value, members.emplace_back(absl::StrCat(key), Json()).second);
    }
  }

  Json& object_;
  std::string_view only_;
};

class FieldReader {
 public:
  explicit FieldReader(const Json& object) : object_(object) {}

  void operator()(std::string_view path, auto& value) { Read(At(object_, path), value); }

 private:
  static const Json& At(const Json& object, std::string_view path) {
    return path.empty() ? object : At(object.at(FirstKey(path)), AfterFirstKey(path));
  }

  static void Read(const Json& json, auto& record) {
    FieldReader reader(json);
    Fields(reader, record);
  }
  static void Read(const Json& json, Scalar auto& value) { json.get_to(value); }
  static void Read(const Json& json, std::int64_t& value) {
    value = json.is_null() ? kNever : json.get<std::int64_t>();
  }
  static void Read(const Json& json, double& value) {
    value = json.is_null() ? NAN : json.get<double>();
  }
  static void Read(const Json& json, Settings& settings) {
    for (const auto& [name, value] : json.items()) {
      settings.Set(name, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  template <typename T>
  static void Read(const Json& json, std::optional<T>& value) {
    if (!json.is_null()) Read(json, value.emplace());
  }
  template <typename T>
  static void Read(const Json& json, std::vector<T>& values) {
    for (const Json& item : json) Read(item, values.emplace_back());
  }
  template <typename Key, typename T>
  static void Read(const Json& json, std::map<Key, T>& values) {
    for (const auto& [key, item] : json.items()) {
      if constexpr (std::is_same_v<Key, std::string>) {
        Read(item, values[key]);
      } else {
        Read(item, values[Json::parse(key).template get<Key>()]);
      }
    }
  }

  const Json& object_;
};

Json Written(const auto& record, std::string_view only = "") {
  Json json = Json::object();
  FieldWriter writer(json, only);
  Fields(writer, record);
  return json;
}

}  // namespace

Json ToJson(const RunSummary& summary) { return Written(summary); }
Json ToJson(const TraceSummary& trace) { return Written(trace); }
Json ToJson(const ModelSummary& model) { return Written(model); }
Json ToJson(const PoolSummary& pool) { return Written(pool); }
Json ToJson(const Holders& holders) { return Written(holders); }
Json ToJson(const ClockSummary& clock) { return Written(clock); }

RunSummary SummaryFromJson(const Json& document) {
  RunSummary summary;
  try {
    FieldReader reader(document);
    Fields(reader, summary);
  } catch (const Json::exception& error) {
    Fail(
        "a run's result is not in the form that this kvsim writes; use one version everywhere (%s)",
        error.what());
  }
  return summary;
}

std::optional<double> NumberAt(const RunSummary& summary, std::string_view path) {
  try {
    return NumberAt(Written(summary, FirstKey(path)), path);
  } catch (const Error&) {
    return NumberAt(ToJson(summary), path);  // which looks everywhere for a name to suggest
  }
}

}  // namespace kvsim::internal
