// A systemd service. Its variables hold for its command wherever they stand.
#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/word_list.h"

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

struct Service {
  Words variables;
  Words files;  // of further variables, which win
  std::string command;
  bool clears_command = false;
};

void FindInService(const Service& service, Findings& findings, int depth) {
  Server server;
  for (const std::string& entry : service.variables) AddToEnvironment(entry, server);
  for (const std::string& file : service.files) AddEnvironmentFile(file, server, findings);
  FindInScript(service.command, server, findings, depth);
}

}  // namespace

bool IsUnitFile(std::string_view text) {
  if (!Contains(text, "ExecStart=")) return false;
  const std::vector<std::string> directives = DirectivesIn(text);
  return !directives.empty() &&
         IsOneOf(directives[0], "[[]Unit]* [[]Service]* Exec*=* Environment*=*");
}

void FindInUnitFile(std::string_view text, Findings& findings, int depth) {
  std::vector<Service> sections(1);
  for (const std::string_view directive : DirectivesIn(text)) {
    const std::size_t equals = directive.find('=');
    const std::string_view key = Trimmed(directive.substr(0, equals));
    const std::string_view value = Trimmed(directive.substr(equals + 1));
    if (key == "[Service]") sections.emplace_back();
    Service& section = sections.back();
    if (key == "Environment")
      std::ranges::move(SplitWords(value), std::back_inserter(section.variables));
    if (key == "EnvironmentFile") section.files.emplace_back(Unmarked(value));
    if (key == "ExecStart") section.command = Unmarked(value);
    if (key == "ExecStart" && value.empty()) section.clears_command = true;
  }
  Service service;
  for (Service& section : sections) {
    // An override has no command, or clears the earlier one. Any other section is another unit's.
    if (!section.command.empty() && !section.clears_command && !service.command.empty())
      FindInService(std::exchange(service, {}), findings, depth);
    std::ranges::move(section.variables, std::back_inserter(service.variables));
    std::ranges::move(section.files, std::back_inserter(service.files));
    if (!section.command.empty()) service.command = section.command;
  }
  FindInService(service, findings, depth);
}

}  // namespace kvsim::internal
