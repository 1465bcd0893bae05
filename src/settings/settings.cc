#include "kvsim/settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/table.h"

namespace kvsim {

using namespace internal;

namespace {

using Values = std::map<std::string, Settings::Value, std::less<>>;

const Values& TableDefaults() {
  static const Values defaults = [] {
    Values values;
    for (const Setting& row : SettingRows()) {
      if (!row.fallback.empty()) values.emplace(row.name, ParseSetting(row, row.fallback));
    }
    return values;
  }();
  return defaults;
}

void Store(Values& values, std::string_view name, std::string_view text) {
  const Setting& row = SettingNamed(name);
  values.insert_or_assign(std::string(row.name), ParseSetting(row, text));
}

void DropAxis(Sweep& sweep, std::string_view name) {
  std::erase_if(sweep.axes, [&](const Sweep::Axis& axis) { return axis.name == name; });
}

}  // namespace

Settings& Settings::Set(std::string_view name, std::string_view text) {
  Store(given_, name, text);
  return *this;
}

Settings& Settings::SetDefault(std::string_view name, std::string_view text) {
  Store(defaults_, name, text);
  return *this;
}

Settings& Settings::Unset(std::string_view name) {
  const std::string key(SettingNamed(name).name);
  given_.erase(key);
  defaults_.erase(key);
  return *this;
}

Settings& Settings::Merge(const Settings& other) {
  for (const auto& [name, value] : other.given_) given_.insert_or_assign(name, value);
  for (const std::string& warning : other.warnings_) AddWarning(warning);
  from_server_ = from_server_ || other.from_server_;
  return *this;
}

void Settings::AddWarning(std::string warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

const Settings::Value* Settings::FindValue(std::string_view name) const {
  const std::string_view key = SettingNamed(name).name;
  for (const Values* values : {&given_, &defaults_, &TableDefaults()}) {
    if (const auto found = values->find(key); found != values->end()) return &found->second;
  }
  return nullptr;
}

const Settings::Value& Settings::ValueOf(std::string_view name) const {
  const Value* value = FindValue(name);
  if (!value) Fail("--%s is needed", name);
  return *value;
}

bool Settings::Has(std::string_view name) const { return FindValue(name) != nullptr; }

bool Settings::IsGiven(std::string_view name) const {
  return given_.contains(SettingNamed(name).name);
}

bool Settings::Is(std::string_view name, std::string_view word) const {
  const auto* text = std::get_if<std::string>(FindValue(name));
  return text && *text == word;
}

bool Settings::Bool(std::string_view name) const { return std::get<bool>(ValueOf(name)); }

std::int64_t Settings::Int(std::string_view name) const {
  return std::get<std::int64_t>(ValueOf(name));
}

std::optional<std::int64_t> Settings::OptionalInt(std::string_view name) const {
  const auto* number = std::get_if<std::int64_t>(FindValue(name));
  return number ? std::optional(*number) : std::nullopt;
}

double Settings::Real(std::string_view name) const { return std::get<double>(ValueOf(name)); }

const std::string& Settings::Text(std::string_view name) const {
  return std::get<std::string>(ValueOf(name));
}

std::string Settings::ToText(std::string_view name) const { return TextOf(name, ValueOf(name)); }

std::string Settings::TextOf(std::string_view name, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* real = std::get_if<double>(&value)) return ExactReal(*real);
  const bool duration = SettingNamed(name).type == SettingType::kDuration;
  const std::int64_t number = std::get<std::int64_t>(value);
  return duration ? ExactDuration(number) : std::to_string(number);
}

std::vector<std::string> Settings::Given() const {
  std::vector<std::string> names;
  for (const Setting& row : SettingRows()) {
    if (given_.contains(row.name)) names.emplace_back(row.name);
  }
  return names;
}

Json Settings::ToJson(Commands commands) const {
  Json json = Json::object();
  for (const Setting& row : SettingRows()) {
    const Value* value = row.commands & commands ? FindValue(row.name) : nullptr;
    if (!value) continue;
    json[std::string(row.name)] =
        row.type == SettingType::kDuration
            ? Json(ToText(row.name))
            : std::visit([](const auto& held) { return Json(held); }, *value);
  }
  return json;
}

Sweep& Sweep::Set(std::string_view name, const std::vector<std::string>& texts) {
  const Setting& row = SettingNamed(name);
  if (row.commas == Commas::kJoined) {
    fixed.Set(name, absl::StrJoin(texts, ","));
    return *this;
  }
  Axis axis{.name = std::string(row.name)};
  for (const std::string& text : texts) {
    for (std::string& value : SplitList(row, text)) {
      fixed.Set(name, value);
      axis.values.push_back(std::move(value));
    }
  }
  if (axis.values.empty()) Fail("--%s needs a value", row.name);
  DropAxis(*this, row.name);
  if (axis.values.size() > 1) {
    fixed.Unset(name);
    axes.push_back(std::move(axis));
  }
  return *this;
}

Sweep& Sweep::Merge(const Sweep& other) {
  for (const std::string& name : other.fixed.Given()) DropAxis(*this, name);
  fixed.Merge(other.fixed);
  for (const Axis& axis : other.axes) Set(axis.name, axis.values);
  return *this;
}

}  // namespace kvsim
