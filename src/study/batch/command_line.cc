#include "study/batch/command_line.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace kvsim::internal {
namespace {

std::string ShellWord(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+=.,:/").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace

std::string ShellFlags(const Json& flags) {
  std::vector<std::string> words;
  for (const auto& [name, values] : flags.items()) {
    for (const Json& value : values) {  // one value iterates as itself, and null as nothing
      const bool is_switch = value.is_boolean() && !values.is_array();
      words.push_back((is_switch && !value.get<bool>() ? "--no-" : "--") + name);
      if (is_switch) continue;
      words.push_back(ShellWord(value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
  return absl::StrJoin(words, " ");
}

std::string ShellCommand(std::string_view command, const std::vector<std::string>& files,
                         const Json& flags) {
  std::string line = absl::StrFormat("kvsim %s", command);
  for (const std::string& file : files) {
    absl::StrAppend(&line, file.size() > 1 && file[0] == '-' ? " ./" : " ",
                    file == "<stdin>" ? "-" : ShellWord(file));
  }
  const std::string rest = ShellFlags(flags);
  return rest.empty() ? line : line + " " + rest;
}

Json GivenFlags(const Settings& settings) {
  const Json all = settings.ToJson(~Commands{0});
  Json flags = Json::object();
  for (const std::string& name : settings.Given()) flags[name] = all.at(name);
  return flags;
}

}  // namespace kvsim::internal
