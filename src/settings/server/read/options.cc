#include "settings/server/read/options.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"
#include "settings/server/read/flag_list.h"
#include "settings/server/secrets.h"
#include "settings/server/yaml.h"
#include "settings/sources.h"
#include "settings/table.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

using Origin = ServerOption::Origin;

constexpr int kDeepestJson = 32;
constexpr std::size_t kMostOptions = 2000;

// A discarded value if it is not JSON.
Json ParseFlagJson(const std::string& text) {
  constexpr Bytes kLongest = Bytes{64} << 10;
  if (std::ssize(text) > kLongest) Fail("a flag's JSON is longer than %s", FormatBytes(kLongest));
  const auto watch = [](int depth, auto /*event*/, auto& /*parsed*/) {
    if (depth > kDeepestJson) Fail("a flag's JSON nests over %d deep", kDeepestJson);
    return true;
  };
  return Json::parse(text, watch, /*allow_exceptions=*/false);
}

std::string Dashed(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

bool LooksLikeFlag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && !ParseReal(word);
}

bool IsTruthWord(const Json& value) {
  return IsOneOf(absl::AsciiStrToLower(ValueText(value)), "true false");
}

// --flag.key.key=value
struct FlagWord {
  explicit FlagWord(const std::string& word) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) value = word.substr(equals + 1);
    const std::size_t dot = word.substr(0, equals).find('.');
    spelling = Dashed(word.substr(0, std::min(dot, equals)));
    if (dot != std::string::npos) keys = word.substr(dot + 1, equals - dot - 1);
  }

  std::string spelling;
  std::string keys;
  std::optional<std::string> value;
};

// Manifests often have a flag and its value as one item, and end an item with a newline.
Words Separated(const Words& arguments) {
  Words words;
  for (const std::string& argument : arguments) {
    const std::string_view word = Trimmed(argument);
    const std::size_t blank = word.find_first_of(" \t\n");
    const bool has_more = word.starts_with('-') && blank != std::string_view::npos &&
                          (blank < word.find('=') || word.substr(blank).starts_with(" --"));
    const std::string_view rest = has_more ? Trimmed(word.substr(blank)) : "";
    if (rest.starts_with('{')) {
      words.insert(words.end(), {std::string(word.substr(0, blank)), std::string(rest)});
    } else if (has_more) {
      std::ranges::move(SplitWords(word), std::back_inserter(words));
    } else if (word != "--" && word != "\\") {
      words.emplace_back(word);
    }
  }
  return words;
}

class OptionReader {
 public:
  explicit OptionReader(ServerKind kind) : flags_(FlagList::Of(kind)) {}

  void AddWords(const Words& arguments) {
    words_ = Separated(arguments);
    for (next_ = 0; next_ < words_.size();) {
      const std::string& word = words_[next_++];
      if (LooksLikeFlag(word)) {
        ReadFlag(FlagWord(word));
      } else if (!word.empty()) {
        ReadLoneWord(word);
      }
    }
    // As in vLLM, keys given one by one replace a whole object, wherever they stand.
    for (auto& [name, option] : std::exchange(dotted_, {})) Add(std::move(option));
  }

  // A config file may cut a name short, as a command may. A log does not.
  void AddValue(const NamedValue& named, bool may_be_short) {
    const std::string name = Dashed(named.name);
    if (named.value.is_null() || (named.value.is_array() && named.value.empty())) return;
    const FlagSpec* spec = flags_.Spelled("--" + name);
    if (spec == nullptr) spec = flags_.Named(name);
    if (spec == nullptr && may_be_short && FindSetting(name) == nullptr)
      spec = flags_.Abbreviated("--" + name);
    ServerOption option =
        spec != nullptr ? Known(*spec, named.value) : Foreign("--" + name, named.value);
    option.where = named.where;
    Add(std::move(option));
  }

  void AddVariable(const std::string& name, const std::string& value) {
    const bool is_plain =
        name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos ||
        IsSafeToShow(name);
    Add({.name = "$" + name,
         .shown = is_plain ? name.substr(0, 80) : "a variable",
         .value = value});
  }

  void Add(ServerOption option) {
    if (++count_ > kMostOptions) Fail("over %d flags", kMostOptions);
    if (!option.name.empty()) {
      std::erase_if(options_, [&](const ServerOption& old) { return old.name == option.name; });
    }
    options_.push_back(std::move(option));
  }

  std::vector<ServerOption> Take() { return std::exchange(options_, {}); }

 private:
  bool HasValueNext() const { return next_ < words_.size() && !LooksLikeFlag(words_[next_]); }

  // A key may begin with a dash. It is taken for a flag only if it surely is one.
  bool HasSecretNext() const {
    if (next_ == words_.size()) return false;
    const std::string spelling = FlagWord(words_[next_]).spelling;
    constexpr std::size_t kSureLength = 8;
    return flags_.Spelled(spelling) == nullptr &&
           (spelling.size() < kSureLength || flags_.Abbreviated(spelling) == nullptr);
  }

  // After its first value, a variable may as well hold further flags.
  Json TakeMany() {
    Json values = Json::array();
    while (HasValueNext() && (values.empty() || !words_[next_].starts_with('$'))) {
      values.push_back(words_[next_++]);
    }
    return values.size() == 1 ? values[0] : values.empty() ? Json() : values;
  }

  Json TakeValue(const FlagWord& word, std::string_view takes) {
    if (word.value) return *word.value;
    if (takes.starts_with('='))
      return HasValueNext() && IsTruthWord(words_[next_]) ? Json(words_[next_++]) : Json(true);
    if (NamesASecret(word.spelling) && !HasValueNext() && HasSecretNext()) return words_[next_++];
    if (takes == "many") return TakeMany();
    const bool is_optional = takes == "optional";
    // SGLang's withdrawn switches take a value that nobody gives.
    if (is_optional && !NamesASecret(word.spelling)) return TakeValue(word, "=true");
    return HasValueNext() ? Json(words_[next_++]) : Json();
  }

  // For a switch, `value` says whether it is given or turned off.
  static ServerOption Known(const FlagSpec& spec, Json value) {
    if (IsTruthWord(value)) value = EqualsIgnoreCase(ValueText(value), "true");
    if (spec.is_switch() && value.is_boolean()) {
      const std::string_view stored = spec.takes.substr(1);
      if (stored == "false") value = !value.get<bool>();
      if (stored != "false" && stored != "true" && value == true) value = stored;
    }
    const std::string text = ValueText(value);
    const bool is_default =
        !spec.fallback.empty() &&
        (text == spec.fallback || (ParseReal(text) && ParseReal(text) == ParseReal(spec.fallback)));
    return {.name = std::string(spec.name),
            .shown = std::string(spec.spelling),
            .value = std::move(value),
            .is_default = is_default};
  }

  // One of kvsim's own settings, or nothing known.
  ServerOption Foreign(const std::string& spelling, Json value) const {
    const std::string name = spelling.substr(spelling.starts_with("--") ? 2 : 1);
    if (value.is_null()) value = true;
    if (const Setting* row = FindSetting(name)) {
      return {std::string(row->name), spelling, std::move(value), "", Origin::kKvsim};
    }
    if (const Setting* row = name.starts_with("no-") ? FindSetting(name.substr(3)) : nullptr) {
      return {std::string(row->name), spelling, false, "", Origin::kKvsim};
    }
    const bool is_shown = IsSafeToShow(spelling) && !after_secret_;
    // Looking for the nearest is slow, and one hint is enough.
    const bool is_first =
        std::ranges::count(options_, Origin::kUnknown, &ServerOption::origin) == 0;
    const std::string hint = is_first ? DidYouMean(spelling, flags_.Spellings()) : "";
    return {.name = is_shown ? name : "",
            .shown = absl::StrFormat("%s (not a known flag%s)",
                                     is_shown ? spelling : WordAfterLast(), hint),
            .value = std::move(value),
            .origin = Origin::kUnknown};
  }

  const FlagSpec* Resolve(FlagWord& word) const {
    if (const FlagSpec* spec = flags_.Spelled(word.spelling)) return spec;
    if (word.spelling.starts_with("-O") && flags_.Spelled("-O") != nullptr) {
      word.value = word.spelling.substr(2);
      return flags_.Spelled("-O");
    }
    if (!word.spelling.starts_with("--")) return nullptr;
    // --gpu 0.9 is short for the engine's flag, and --gpu h100 is kvsim's.
    const std::string value = word.value.value_or(HasValueNext() ? words_[next_] : "");
    const bool is_kvsims = FindSetting(word.spelling.substr(2)) != nullptr && !ParseReal(value);
    return is_kvsims ? nullptr : flags_.Abbreviated(word.spelling);
  }

  void ReadFlag(FlagWord word) {
    const FlagSpec* spec = Resolve(word);
    if (spec == nullptr) {
      const std::string scoped = word.spelling + "." + word.keys;
      const bool is_scoped = !word.keys.empty() && FindSetting(scoped.substr(2)) != nullptr;
      Add(Foreign(is_scoped ? scoped : word.spelling, TakeValue(word, "many")));
    } else if (word.keys.empty()) {
      word.spelling = spec->spelling;
      Add(Known(*spec, TakeValue(word, spec->takes)));
    } else {
      AddKey(*spec, word.keys, ValueText(TakeValue(word, "one")));
    }
    after_secret_ = NamesASecret(word.spelling);
    if (spec != nullptr) last_flag_ = spec->spelling;
  }

  // --flag.a.b 1 is --flag '{"a": {"b": 1}}', and --flag.a+ x,y adds to a list.
  void AddKey(const FlagSpec& spec, std::string_view keys, const std::string& text) {
    if (++count_ > kMostOptions) Fail("over %d flags", kMostOptions);
    const bool appends = keys.ends_with('+');
    if (appends) keys.remove_suffix(1);
    const std::vector<std::string_view> path = SplitAt('.', keys);
    if (std::ssize(path) > kDeepestJson) Fail("a flag's keys nest over %d deep", kDeepestJson);
    Json* place = &dotted_.try_emplace(spec.name, Known(spec, Json::object())).first->second.value;
    for (const std::string_view key : path) {
      if (!place->is_object()) *place = Json::object();
      place = &(*place)[std::string(key)];
    }
    if (appends) {
      if (!place->is_array()) *place = Json::array();
      for (const std::string_view item : SplitAt(',', text)) place->push_back(item);
      return;
    }
    const Json value = ParseFlagJson(text);
    const std::optional<std::int64_t> count = ParseCount(text);
    *place = !value.is_discarded() ? value : count ? Json(*count) : Json(text);
  }

  std::string WordAfterLast() const {
    return last_flag_.empty() ? "a word before the flags"
                              : absl::StrFormat("a word after %s", last_flag_);
  }

  // Only the model stands alone.
  void ReadLoneWord(const std::string& word) {
    const FlagSpec& model = *flags_.Spelled("--model");
    const std::string unknown = UnknownPartOf(word);
    const bool has_model = std::ranges::count(options_, model.name, &ServerOption::name) > 0;
    const bool may_be_model = next_ == 1 || (!after_secret_ && unknown.empty()) ||
                              (!unknown.empty() && IsOneOf(unknown, "*MODEL* *model*"));
    if (!has_model && may_be_model) {
      Add(Known(model, word));
      return;
    }
    const std::string shown =
        word.starts_with('$') && !unknown.empty() && (!after_secret_ || word[1] == '{')
            ? unknown + " (its value is not in the text)"
            : (IsSafeToShow(word) && !after_secret_ ? '"' + word + '"' : WordAfterLast()) +
                  " (no flag takes it)";
    Add({.shown = shown, .value = true, .origin = Origin::kNotAFlag});
  }

  const FlagList& flags_;
  std::vector<ServerOption> options_;
  std::map<std::string_view, ServerOption> dotted_;
  std::size_t count_ = 0;
  Words words_;
  std::size_t next_ = 0;
  std::string_view last_flag_;
  bool after_secret_ = false;  // a word here may be more of it
};

void AddConfigFile(const ServerOption& config, const Server& server, PastedFiles& files,
                   OptionReader& reader) {
  const std::string path = OutsidePath(ValueText(config.value), server);
  const std::optional<std::string> text = files.Read(path, kMaxYamlConfigBytes);
  if (!text) {
    reader.Add({.shown = absl::StrFormat("--config (cannot read %.200s)", WithoutCredentials(path)),
                .value = true,
                .origin = Origin::kNotAFlag});
    return;
  }
  for (const NamedValue& value : ReadServerConfig(*text, files.Locate(path).value_or(path))) {
    reader.AddValue(value, /*may_be_short=*/true);
  }
}

}  // namespace

std::vector<ServerOption> OptionsOf(const Server& server, PastedFiles& files) {
  OptionReader reader(server.kind);
  reader.AddWords(server.arguments);
  std::vector<ServerOption> given = reader.Take();
  for (const NamedValue& value : server.values) reader.AddValue(value, !server.lists_defaults);
  const auto config = std::ranges::find(given, "config", &ServerOption::name);
  if (config != given.end()) {
    AddConfigFile(*config, server, files, reader);
    given.erase(config);
  }
  for (ServerOption& option : given) reader.Add(std::move(option));
  for (const auto& [name, value] : server.environment) reader.AddVariable(name, value);
  return reader.Take();
}

Json AsObject(const Json& value) {
  if (!value.is_string() || !Trimmed(value.get_ref<const std::string&>()).starts_with('{'))
    return value;
  const Json parsed = ParseFlagJson(value.get<std::string>());
  return parsed.is_object() ? parsed : value;
}

}  // namespace kvsim::internal
