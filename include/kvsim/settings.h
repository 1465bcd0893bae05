// Every setting is declared once, in src/settings/. Flags, TOML, YAML, Python keywords, sweeps, the
// JSON `settings` and the reference page all read that table.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kvsim/json.h"

namespace kvsim {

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

  // REQUIRES: Has(name), and that the table gives it this type.
  bool Bool(std::string_view name) const;
  std::int64_t Int(std::string_view name) const;  // also sizes in bytes, durations in nanoseconds
  double Real(std::string_view name) const;
  const std::string& Text(std::string_view name) const;

  // Every effective value, enough to repeat the run.
  Json ToJson() const;

 private:
  using Value = std::variant<bool, std::int64_t, double, std::string>;
  std::map<std::string, Value, std::less<>> given_;
  std::map<std::string, Value, std::less<>> defaults_;
};

}  // namespace kvsim
