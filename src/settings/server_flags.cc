#include "settings/server_flags.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "base/text.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

bool IsListed(std::string_view patterns, const std::string& name) {
  return std::ranges::any_of(SplitAt(' ', patterns), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
  });
}

class FlagTranslator {
 public:
  FlagTranslator(const ServerDialect& dialect, bool ignore_unmodelled)
      : dialect_(dialect), ignore_unmodelled_(ignore_unmodelled) {}

  void Add(const ServerFlag& flag) {
    const bool negated = flag.name.starts_with("no-");
    const std::string path = flag.name.substr(negated ? 3 : 0);
    const std::string name = path.substr(0, path.find('.'));
    const std::string shown =
        name.starts_with('$') ? name.substr(1) : (negated ? "--no-" : "--") + name;
    std::vector<std::string> values = flag.values;
    if (values.empty()) values.emplace_back(negated ? "false" : "true");
    const std::string value = absl::AsciiStrToLower(values[0]);

    const auto lists_it = [&](const auto& rule) { return IsListed(rule.flags, name); };
    const auto meaning = std::ranges::find_if(dialect_.meanings, lists_it);
    const auto unmodelled = std::ranges::find_if(dialect_.unmodelled, lists_it);
    const bool exempt = IsListed(dialect_.exempt, path);
    const bool harmless =
        unmodelled == dialect_.unmodelled.end()
            ? name.starts_with('$') || IsListed(dialect_.ignored, name)
            : IsListed("false no off none null", value) || IsListed(unmodelled->harmless, value);

    if (!exempt && meaning != dialect_.meanings.end()) {
      if (meaning->value.empty()) {
        Set(meaning->setting, values, flag.where);
      } else if (value != "false") {
        Set(meaning->setting, {std::string(meaning->value)}, flag.where);
      }
    } else if (!exempt && dialect_.shares_names && FindSetting(name)) {
      Set(name, values, flag.where);
    } else if (exempt || harmless) {
      Note(ignored_, shown);
    } else if (unmodelled != dialect_.unmodelled.end()) {
      Refuse(absl::StrFormat("%s (%s)", shown, unmodelled->feature), flag.where);
    } else {
      Refuse(absl::StrFormat("%s (not a flag of %s%s)", shown, dialect_.name,
                             DidYouMean(name, SettingNames(), "--")),
             flag.where);
    }
  }

  Sweep Finish() && {
    if (!refused_.empty() && !ignore_unmodelled_) {
      Fail("%s: kvsim does not model %s. Remove %s, or add --ignore-unmodelled to go on without",
           first_refused_, absl::StrJoin(refused_, ", "), refused_.size() == 1 ? "it" : "them");
    }
    Warn("simulated without ", refused_);
    Warn("ignored, since they do not touch the cache: ", ignored_);
    return std::move(sweep_);
  }

 private:
  static void Note(std::vector<std::string>& list, const std::string& entry) {
    if (std::ranges::count(list, entry) == 0) list.push_back(entry);
  }

  void Refuse(const std::string& entry, const std::string& where) {
    if (refused_.empty()) first_refused_ = where;
    Note(refused_, entry);
  }

  void Warn(const std::string& lead, const std::vector<std::string>& list) {
    if (!list.empty()) sweep_.fixed.AddWarning(lead + absl::StrJoin(list, ", "));
  }

  void Set(std::string_view setting, const std::vector<std::string>& values,
           const std::string& where) {
    try {
      sweep_.Set(setting, values);
    } catch (const Error& error) {
      Fail("%s: %s", where, error.what());
    }
  }

  const ServerDialect& dialect_;
  bool ignore_unmodelled_;
  Sweep sweep_;
  std::vector<std::string> ignored_;
  std::vector<std::string> refused_;
  std::string first_refused_;
};

}  // namespace

Sweep TranslateFlags(const ServerDialect& dialect, const std::vector<ServerFlag>& flags,
                     bool ignore_unmodelled) {
  constexpr std::size_t kMostFlags = 1000;
  if (flags.size() > kMostFlags) Fail("%s: over %d flags", flags[kMostFlags].where, kMostFlags);
  FlagTranslator translator(dialect, ignore_unmodelled);
  for (const ServerFlag& flag : flags) translator.Add(flag);
  return std::move(translator).Finish();
}

}  // namespace kvsim::internal
