#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "embedded/kClassDefaults.h"
#include "embedded/kFamilyTable.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

// The object on the line of class_defaults.tsv that lists a model type or a class.
std::optional<Json> Listed(const std::string& name) {
  if (name.empty()) return std::nullopt;
  for (const std::string_view line : SplitAt('\n', kClassDefaults[0].text)) {
    const std::size_t tab = line.find('\t');
    if (std::ranges::count(SplitAt(' ', line.substr(0, tab)), name) > 0) {
      return Json::parse(line.substr(tab + 1));
    }
  }
  return std::nullopt;
}

// A config may borrow a known type for a class of its own, whose code may read any key.
Json ClassDefaults(const std::string& model_type, const std::vector<std::string>& classes) {
  std::optional<Json> defaults = Listed(model_type);
  if (!defaults) return Json::object();
  const auto is_listed = [](const std::string& name) { return Listed(name).has_value(); };
  if (classes.empty() || std::ranges::any_of(classes, is_listed)) {
    (*defaults)["kvsim_known_class"] = true;
    if (!defaults->contains("use_sliding_window")) (*defaults)["kvsim_lacks_window_switch"] = true;
  } else {
    defaults->erase("kvsim_needs_text_config");
  }
  return *defaults;
}

}  // namespace

Json FamilyDefaults(const std::string& model_type, const std::vector<std::string>& classes,
                    const std::string& wrapper_type) {
  const std::string model_class = classes.empty() ? "" : classes[0];
  const Json table = Json::parse(kFamilyTable[0].text, nullptr, /*allow_exceptions=*/true,
                                 /*ignore_comments=*/true);
  Json defaults = ClassDefaults(wrapper_type, classes);
  if (defaults.value("model_type", "") != model_type) defaults = ClassDefaults(model_type, classes);
  // A wrapper need not write the type of its text model.
  const std::string text_type = defaults.value("model_type", model_type);
  const auto matches = [&](std::string_view pattern) {
    const auto is = [&](const std::string& name) {
      return fnmatch(std::string(pattern).c_str(), name.c_str(), FNM_CASEFOLD) == 0;
    };
    const bool names_class = std::ranges::any_of(pattern, absl::ascii_isupper);
    return names_class ? is(model_class) : is(model_type) || is(text_type);
  };
  Json ignored = Json::array();
  for (const Json& row : table) {
    if (std::ranges::any_of(SplitAt(' ', row[0].get_ref<const std::string&>()), matches)) {
      defaults.update(row[1], /*merge_objects=*/true);
      for (const Json& key : row[1].value("kvsim_ignored", Json::array())) ignored.push_back(key);
    }
  }
  if (!ignored.empty()) defaults["kvsim_ignored"] = ignored;
  return defaults;
}

}  // namespace kvsim::internal
