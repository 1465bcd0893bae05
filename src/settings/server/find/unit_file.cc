// A systemd service. Its variables hold for its command wherever they stand.
#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "settings/server/find/find.h"

namespace kvsim::internal {
namespace {

// Without comments, which may stand even among continuation lines.
std::vector<std::string> DirectivesIn(std::string_view text) {
  std::vector<std::string> directives;
  bool continues = false;
  for (std::string_view line : SplitAt('\n', text)) {
    line = Trimmed(line);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (!continues && line[0] != '-') directives.emplace_back();
    continues = line.ends_with('\\');
    if (continues) line.remove_suffix(1);
    if (!directives.empty()) directives.back().append(line).push_back(' ');
  }
  return directives;
}

// Marks before a path say how a failure or a privilege is to be treated.
std::string_view Unmarked(std::string_view value) {
  return value.substr(std::min(value.find_first_not_of("-@:+!"), value.size()));
}

}  // namespace

bool IsUnitFile(std::string_view text) {
  const auto starts_server = [](std::string_view line) {
    return Trimmed(line).starts_with("ExecStart=");
  };
  return std::ranges::any_of(SplitAt('\n', text), starts_server) && !Contains(text, "<<");
}

void FindInUnitFile(std::string_view text, Findings& findings, int depth) {
  Server service;
  Words files;
  std::string command;
  for (const std::string_view directive : DirectivesIn(text)) {
    const std::size_t equals = directive.find('=');
    const std::string_view key = Trimmed(directive.substr(0, equals));
    const std::string_view value = Trimmed(directive.substr(equals + 1));
    if (key == "Environment") {
      for (const std::string& entry : SplitWords(value)) AddToEnvironment(entry, service);
    }
    if (key == "EnvironmentFile") files.emplace_back(Unmarked(value));
    if (key == "ExecStart") command = Unmarked(value);
  }
  for (const std::string& file : files) AddEnvironmentFile(file, service, findings);
  FindInScript(command, service, findings, depth);
}

}  // namespace kvsim::internal
