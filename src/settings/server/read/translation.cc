#include "settings/server/read/translation.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/rows.h"
#include "settings/server/secrets.h"
#include "settings/table.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

void AddOnce(const std::string& entry, std::vector<std::string>& list) {
  if (std::ranges::count(list, entry) == 0) list.push_back(entry);
}

std::string LowerText(const Json& value) { return absl::AsciiStrToLower(ValueText(value)); }

bool IsOff(const Json& value) {
  return value.empty() || ValueText(value).empty() ||
         IsOneOf(LowerText(value), "false no off none null {}");
}

Json WithoutSecretKeys(const Json& value) {
  if (!value.is_object()) return value;
  Json kept = Json::object();
  for (const auto& [key, inner] : value.items()) {
    if (!NamesASecret(key) || inner.is_number()) kept[key] = WithoutSecretKeys(inner);
  }
  return kept;
}

// A model's id, from a URI or from a path into the Hub's cache.
std::string HubIdIn(std::string model) {
  if (model.starts_with("hf://")) return model.substr(5, model.find(':', 5) - 5);
  if (IsOneOf(model, "oci://*/modelcar-catalog:*")) return model.substr(model.rfind(':') + 1);
  constexpr std::string_view kCached = "/models--";
  const std::size_t at = model.find(kCached);
  if (at == std::string::npos) return model;
  model.erase(0, at + kCached.size());
  return absl::StrReplaceAll(model.substr(0, model.find('/')), {{"--", "/"}});
}

}  // namespace

void Leftovers::Merge(const Leftovers& other) {
  if (refused.empty()) first_refused_at = other.first_refused_at;
  for (const std::string& entry : other.ignored) AddOnce(entry, ignored);
  for (const std::string& entry : other.refused) AddOnce(entry, refused);
  for (const std::string& entry : other.notes) AddOnce(entry, notes);
}

void Leftovers::Report(bool ignore_unmodelled, Settings& settings) const {
  if (!refused.empty() && !ignore_unmodelled) {
    Fail("%s: kvsim does not model %s. Remove %s, or add --ignore-unmodelled to go on without",
         first_refused_at, absl::StrJoin(refused, ", "), refused.size() == 1 ? "it" : "them");
  }
  if (!refused.empty()) settings.AddWarning("simulated without " + absl::StrJoin(refused, ", "));
  for (const std::string& note : notes) settings.AddWarning(note);
  if (!ignored.empty()) {
    settings.AddWarning("ignored, since they do not touch the cache: " +
                        absl::StrJoin(ignored, ", "));
  }
}

Translation::Translation(const Server& server, PastedFiles& files, const Sweep& overrides,
                         std::string where)
    : server_(server),
      files_(files),
      overrides_(overrides),
      where_(std::move(where)),
      options_(OptionsOf(server, files)) {}

void Translation::FailAt(const ServerOption& option, const std::string& cause) const {
  Fail("%s: %s", option.where.empty() ? where_ : option.where, cause);
}

bool Translation::IsOverridden(std::string_view setting) const {
  return overrides_.fixed.IsGiven(setting) ||
         std::ranges::count(overrides_.axes, setting, &Sweep::Axis::name) > 0 ||
         (setting == kSetting.model.name && overrides_.fixed.IsGiven(kSetting.layers));
}

std::string Translation::Peek(std::string_view name) const {
  const auto found = std::ranges::find(options_, name, &ServerOption::name);
  return found == options_.end() ? "" : LowerText(found->value);
}

std::optional<ServerOption> Translation::Take(std::string_view name) {
  const auto found = std::ranges::find(options_, name, &ServerOption::name);
  if (found == options_.end()) return std::nullopt;
  ServerOption option = std::move(*found);
  options_.erase(found);
  return option;
}

bool Translation::TakeSwitch(std::string_view name) {
  const std::optional<ServerOption> option = Take(name);
  return option && !IsOff(option->value) && ValueText(option->value) != "0";
}

std::optional<std::int64_t> Translation::TakeCount(std::string_view name,
                                                   std::string_view for_setting) {
  const std::optional<ServerOption> option = Take(name);
  if (!option) return std::nullopt;
  const std::string text = ValueText(option->value);
  const std::optional<std::int64_t> count = ParseCount(text);
  if (count || IsOverridden(for_setting)) return count;
  if (!UnknownPartOf(text).empty()) Set(for_setting, *option);
  FailAt(*option, option->shown + " must be a whole number");
}

void Translation::TakeSide(std::string_view name) {
  const std::string mode = Peek(name);
  const std::optional<ServerOption> option = Take(name);
  if (!option || IsOneOf(mode, "null agg pd")) return;
  if (mode == "prefill" || mode == "decode") {
    result_.side = mode == "prefill" ? ServerSide::kPrefill : ServerSide::kDecode;
  } else {
    Refuse(*option, "neither prefill nor decode");
  }
}

bool Translation::Gives(std::string_view setting) const {
  return result_.sweep.fixed.IsGiven(setting) || IsOverridden(setting);
}

void Translation::Open(std::string_view name) {
  const std::optional<ServerOption> whole = Take(name);
  if (!whole || IsOff(whole->value)) return;
  const Json object = AsObject(whole->value);
  if (!object.is_object()) {
    const std::string unknown = UnknownPartOf(ValueText(object));
    Refuse(*whole,
           unknown.empty() ? "its value is not a JSON object" : unknown + " is not in the text");
    return;
  }
  for (const auto& [key, value] : object.items()) {
    if (value.is_null()) continue;
    const std::string inner = whole->name + "." + key;
    Take(inner);
    options_.push_back(
        {inner, whole->shown + (IsSafeToShow(key) ? "." + key : ""), value, whole->where});
  }
}

void Translation::Set(std::string_view setting, const ServerOption& option) {
  std::vector<std::string> texts;
  const Json value = WithoutSecretKeys(AsObject(option.value));
  if (value.is_object() && value.empty()) return;
  if (value.is_array()) {
    for (const Json& item : value) texts.push_back(ValueText(item));
  } else {
    texts.push_back(ValueText(value));
  }
  SetTexts(setting, texts, option);
}

void Translation::Set(std::string_view setting, const std::string& text, const ServerOption& from) {
  SetTexts(setting, {text}, from);
}

void Translation::SetTexts(std::string_view setting, const std::vector<std::string>& texts,
                           const ServerOption& from) {
  const Setting& row = SettingNamed(setting);
  std::vector<std::string> clean;
  std::ranges::transform(texts, std::back_inserter(clean), WithoutCredentials);
  const std::string all = absl::StrJoin(clean, ",");
  if (const std::string unknown = UnknownPartOf(all); !unknown.empty()) {
    if (IsOverridden(setting)) return;
    FailAt(from,
           absl::StrFormat("the value of %s is not in the text; assign it there, or give --%s",
                           unknown, row.name));
  }
  try {
    result_.sweep.Set(setting, clean);
  } catch (const Error& error) {
    if (IsOverridden(setting)) return;
    const bool is_choice = row.type == SettingType::kText && !row.words.empty() && !all.empty();
    if (!is_choice) FailAt(from, error.what());
    Refuse(from, absl::StrFormat("%.60s; kvsim has %s", all,
                                 absl::StrReplaceAll(ToAbsl(row.words), {{"|", ", "}})));
  }
}

void Translation::Refuse(const ServerOption& option, std::string_view feature) {
  Leftovers& leftovers = result_.leftovers;
  if (leftovers.refused.empty())
    leftovers.first_refused_at = option.where.empty() ? where_ : option.where;
  AddOnce(feature.empty() ? option.shown : absl::StrFormat("%s (%s)", option.shown, feature),
          leftovers.refused);
}

void Translation::Note(const std::string& note) { AddOnce(note, result_.leftovers.notes); }

void Translation::SetModel(std::string_view name) {
  const std::optional<ServerOption> option = Take(name);
  if (option && !option->value.is_string()) {
    Set(kSetting.model, *option);
    return;
  }
  std::string model = option ? ValueText(option->value) : server_.model;
  // The variable that the name came from is used, and not ignored.
  std::erase_if(options_, [&](const ServerOption& other) {
    return other.name.starts_with('$') && !model.empty() && other.value == model;
  });
  // A path inside a container says little, and may be anything on this machine.
  const bool is_mounted = model.starts_with('/') || model.starts_with('$');
  if (is_mounted && !server_.model.empty()) model = server_.model;
  if (model.empty()) return;
  const std::string outside = OutsidePath(model, server_);
  const std::optional<std::string> here = files_.Locate(outside);
  if (!here && UnknownPartOf(outside).empty()) model = outside;
  if (!here && model.starts_with('$') && Contains(model, "}/")) model = LastPartOf(model);
  model = here.value_or(HubIdIn(model));

  const auto served = std::ranges::find(options_, "served-model-name", &ServerOption::name);
  if (!here && served != options_.end() && (model.starts_with('/') || Contains(model, "://"))) {
    const std::string alias =
        ValueText(served->value.is_array() ? served->value[0] : served->value);
    const bool says_more =
        std::ranges::count(alias, '/') == 1 && alias[0] != '/' && UnknownPartOf(alias).empty();
    // A folder's name with a size in it tells the checkpoint better than an alias does.
    if (says_more && !IsOneOf(absl::AsciiStrToLower(LastPartOf(model)), "*[0-9]b*") &&
        !IsOverridden(kSetting.model)) {
      Note("the model's files are not here, so --served-model-name names it");
      model = alias;
    }
  }
  Set(kSetting.model, model, option.value_or(ServerOption{}));
}

void Translation::Use(const OptionMeaning& meaning, const ServerOption& option) {
  // A flag wins over the environment.
  const bool is_variable = option.name.starts_with('$');
  const Settings& settings = result_.sweep.fixed;
  if (is_variable && settings.IsGiven(meaning.setting)) {
    if (settings.ToText(meaning.setting) != meaning.value)
      AddOnce(option.shown, result_.leftovers.ignored);
  } else if (meaning.value.empty()) {
    if (!is_variable || !ValueText(option.value).empty()) Set(meaning.setting, option);
  } else if (!UnknownPartOf(ValueText(option.value)).empty()) {
    Set(meaning.setting, option);
  } else if (!IsOff(option.value) && ValueText(option.value) != "0") {
    Set(meaning.setting, std::string(meaning.value), option);
  }
}

void Translation::SetAside(const ServerOption& option,
                           std::span<const UnmodelledOption> unmodelled) {
  const bool does_nothing = option.is_default || IsOff(option.value);
  if (server_.lists_defaults && does_nothing) return;
  const auto rule = std::ranges::find_if(
      unmodelled, [&](const UnmodelledOption& row) { return IsOneOf(option.name, row.options); });
  if (option.origin == ServerOption::Origin::kEngine) {
    const bool is_refused = rule != unmodelled.end() && !does_nothing &&
                            !IsOneOf(LowerText(option.value), rule->harmless);
    if (is_refused) {
      Refuse(option, rule->feature);
    } else if (!server_.lists_defaults) {
      AddOnce(option.shown, result_.leftovers.ignored);
    }
  } else if (server_.lists_defaults) {
    // Another release has many other settings, and its log gives no sign of which were set.
    if (!option.name.empty()) unknown_in_log_.push_back(option.name);
  } else {
    Refuse(option, "");
  }
}

ReadServer Translation::Finish(std::span<const OptionMeaning> meanings,
                               std::span<const UnmodelledOption> unmodelled,
                               std::string_view namesakes) && {
  for (const ServerOption& option : std::exchange(options_, {})) {
    const auto meaning = std::ranges::find_if(
        meanings, [&](const OptionMeaning& row) { return IsOneOf(option.name, row.options); });
    const bool is_setting = option.origin == ServerOption::Origin::kKvsim ||
                            (FindSetting(option.name) && !IsOneOf(option.name, namesakes));
    if (meaning != meanings.end()) {
      Use(*meaning, option);
    } else if (is_setting) {
      Set(option.name, option);
    } else {
      SetAside(option, unmodelled);
    }
  }
  if (!unknown_in_log_.empty()) {
    Note("not known, so not read from the log: " + absl::StrJoin(unknown_in_log_, ", "));
  }
  if (server_.lists_defaults) Note("the log's other settings do not touch the cache");
  return std::move(result_);
}

}  // namespace kvsim::internal
