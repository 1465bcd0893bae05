// Every setting is declared once, in src/settings/. Flags, TOML, YAML, Python keywords, sweeps, the
// JSON `settings` and the reference page all read that table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "kvsim/json.h"

namespace kvsim {

// A set of commands: those that take a setting.
using Commands = std::uint32_t;
inline constexpr Commands kForRun = 1U << 0;  // also compare, fit, check and calibrate
inline constexpr Commands kForSize = 1U << 1;
inline constexpr Commands kForCurve = 1U << 2;
inline constexpr Commands kForTraceStats = 1U << 3;
inline constexpr Commands kForTraceConvert = 1U << 4;
inline constexpr Commands kForTraceGenerate = 1U << 5;

// A number or a truth value that the setting of a typed key can hold without narrowing.
template <typename Number, typename Key>
concept NumberFor = std::is_arithmetic_v<Number> && requires(Number n) { (typename Key::Type{n}); };

// Values by flag name, such as "block-size". A setting holds the value that the user gave, else
// one supplied by SetDefault, else the table's default, else none.
class Settings {
 public:
  // Parses `text` as the setting's type. `name` may be spelled with '_'. Throws Error for a bad
  // value, or for an unknown name, suggesting the nearest.
  Settings& Set(std::string_view name, std::string_view text);
  // The same, but only if the user gave no value: for presets and for values worked out.
  Settings& SetDefault(std::string_view name, std::string_view text);
  Settings& Unset(std::string_view name);
  // Takes every value that the user gave in `other`.
  Settings& Merge(const Settings& other);

  bool Has(std::string_view name) const;
  bool IsGiven(std::string_view name) const;
  // Whether it holds this text: a choice, or a word in place of a number, such as "exact".
  bool Is(std::string_view name, std::string_view word) const;

  // REQUIRES: Has(name), and that the table gives it this type.
  bool Bool(std::string_view name) const;
  std::int64_t Int(std::string_view name) const;  // also sizes in bytes, durations in nanoseconds
  double Real(std::string_view name) const;
  const std::string& Text(std::string_view name) const;

  // Int, or nothing if it has no value or holds a word.
  std::optional<std::int64_t> OptionalInt(std::string_view name) const;

  // By a typed key, as kvsim's own code reads and writes them. Get throws Error if there is no
  // value. Find gives nothing then, or if a word stands in for a number.
  template <typename Key>
  const typename Key::Type& Get(const Key& key) const {
    return std::get<typename Key::Type>(ValueOf(key.name));
  }
  template <typename Key>
  std::optional<typename Key::Type> Find(const Key& key) const {
    const auto* value = std::get_if<typename Key::Type>(FindValue(key.name));
    return value ? std::optional(*value) : std::nullopt;
  }
  template <typename Key, NumberFor<Key> Number>
  Settings& Set(const Key& key, Number value) {
    return Set(key.name, TextOf(key.name, typename Key::Type{value}));
  }
  template <typename Key, NumberFor<Key> Number>
  Settings& SetDefault(const Key& key, Number value) {
    return SetDefault(key.name, TextOf(key.name, typename Key::Type{value}));
  }

  // Text that Set reads back as the same value. REQUIRES: Has(name).
  std::string ToText(std::string_view name) const;
  // The names that the user gave values for, in the table's order.
  std::vector<std::string> Given() const;

  // Every effective value that `commands` take, enough to repeat the run.
  Json ToJson(Commands commands = kForRun) const;

  // Remarks on where the values came from, such as the flags of --serve that were ignored.
  void AddWarning(std::string warning);
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Whether a real server's command, manifest or log gave some of the values.
  bool from_server() const { return from_server_; }
  void set_from_server() { from_server_ = true; }

  using Value = std::variant<bool, std::int64_t, double, std::string>;

 private:
  static std::string TextOf(std::string_view name, const Value& value);
  const Value* FindValue(std::string_view name) const;
  const Value& ValueOf(std::string_view name) const;

  bool from_server_ = false;
  std::vector<std::string> warnings_;
  std::map<std::string, Value, std::less<>> given_;
  std::map<std::string, Value, std::less<>> defaults_;
};

// Settings of which some have several values.
struct Sweep {
  struct Axis {
    std::string name;
    std::vector<std::string> values;  // two or more, each valid, as the user wrote them
  };

  // Replaces what `name` had: one value goes to `fixed`, and several make an axis. A text may
  // itself be a list, such as "8,16,32". Throws as Settings::Set does.
  Sweep& Set(std::string_view name, const std::vector<std::string>& texts);
  // Takes every value and axis of `other`.
  Sweep& Merge(const Sweep& other);

  Settings fixed;
  std::vector<Axis> axes;  // in the order given
};

}  // namespace kvsim
