// The table of settings. Each area has a file of rows, and a line in table.cc.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/settings.h"

namespace kvsim::internal {

enum class SettingType : std::uint8_t {
  kBool,      // --x and --no-x
  kInt,       // 4096, 32k, 32K
  kReal,      // 0.9
  kSize,      // 20GiB; read with Int, in bytes
  kDuration,  // 50ms, or seconds; read with Int, in nanoseconds
  kText,      // one of `words`, if there are any
};

// What a comma means in a setting's text.
enum class Commas : std::uint8_t {
  kSeparate,      // 8,16,32 is three values
  kBeforeLetter,  // linear:1,2,3,fixed:4,5 is two
  kLiteral,       // ttft=2s,tpot=50ms is one; repeat the flag for a list
  kJoined,        // 2K,8K is one, and so is the array ["2K", "8K"]: it is never swept
};

struct Setting {
  std::string_view name;
  SettingType type = SettingType::kText;
  std::string_view fallback;     // the default, as a user would write it; empty for none
  std::string_view help;         // sentences; say here what a default that is worked out is
  Commands commands = kForRun;   // that take it
  double min = 0;                // of a number, in bytes or nanoseconds where it has a unit
  double max = 0x1p62;           // likewise
  std::string_view words;        // "a|b": a text's choices, or what may stand in for a number
  std::string_view placeholder;  // in --help; by default it follows from the type
  std::string_view alias;        // a short flag, such as "-tp"
  Commas commas = Commas::kSeparate;
  bool path = false;  // may name an input file; in a config file it is relative to that file
};

// What describes a model in place of --model.
inline constexpr std::array kUniformModelSettings = {"layers", "kv-heads", "head-dim",
                                                     "sliding-window"};

struct SettingArea {
  std::string_view title;
  std::span<const Setting> rows;
};

SettingArea ReadingSettings();  // a trace is read again only when one of these changes
SettingArea LoadSettings();
SettingArea ModelSettings();
SettingArea PoolSettings();
SettingArea SizeSettings();
SettingArea SchedulerSettings();
SettingArea PolicySettings();
SettingArea ClientSettings();
SettingArea FleetSettings();

// In the order of --help.
std::span<const SettingArea> SettingAreas();
std::vector<std::string> SettingNames(Commands commands = ~Commands{0});

// `name` may be spelled with '_'. Null if there is none.
const Setting* FindSetting(std::string_view name);
// The same, but throws Error, suggesting the nearest.
const Setting& SettingNamed(std::string_view name);

// Throws Error, saying what the setting takes.
Settings::Value ParseSetting(const Setting& row, std::string_view text);
// The values in a list, by the row's rule for commas.
std::vector<std::string> SplitList(const Setting& row, std::string_view text);

}  // namespace kvsim::internal
