// The last stage of a Dockerfile, as the container that it makes.
#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/server/yaml.h"

namespace kvsim::internal {
namespace {

// A list is run as it is, and any other text by a shell.
Words InstructionWords(std::string_view text) {
  if (!text.starts_with('[')) return {"sh", "-c", std::string(text)};
  Words words;
  for (const Json& list : ParseYamlDocuments(std::string(text), "CMD")) {
    for (const Json& item : list) words.push_back(ValueText(item));
  }
  return words;
}

void ReadVariables(std::string_view text, ShellVariables& variables, Server* exported_to) {
  Words words = TakeShellCommand(text, variables).words;
  if (words.size() > 1 && AssignedName(words[0]).empty()) words = {words[0] + "=" + words[1]};
  for (const std::string& word : words) {
    if (AssignedName(word).empty()) continue;
    variables.Set(std::string(AssignedName(word)), {word.substr(word.find('=') + 1)});
    if (exported_to != nullptr) AddToEnvironment(word, *exported_to);
  }
}

}  // namespace

bool IsDockerfile(std::string_view text) {
  return (text.starts_with("FROM ") || Contains(text, "\nFROM ")) &&
         (Contains(text, "\nCMD ") || Contains(text, "\nENTRYPOINT "));
}

void FindInDockerfile(std::string_view text, Findings& findings) {
  const std::string joined = absl::StrReplaceAll(ToAbsl(text), {{"\\\n", " "}});
  ShellVariables variables;
  Server image;
  Words entry_point;
  Words arguments;
  for (const std::string_view line : SplitAt('\n', joined)) {
    const std::string_view instruction = line.substr(0, line.find(' '));
    const std::string_view rest = Trimmed(line.substr(instruction.size()));
    if (instruction == "FROM") {
      const std::string from = ExpandVariables(rest, variables);
      const std::vector<std::string_view> parts = SplitAt(' ', from);
      const auto named = std::ranges::find_if(parts, [](auto part) { return part[0] != '-'; });
      image = {.package = named == parts.end() ? "" : std::string(*named)};
    } else if (instruction == "ARG" || instruction == "ENV") {
      ReadVariables(rest, variables, instruction == "ENV" ? &image : nullptr);
    } else if (instruction == "ENTRYPOINT") {
      entry_point = InstructionWords(rest);
    } else if (instruction == "CMD") {
      arguments = InstructionWords(rest);
    }
  }
  FindInContainer(entry_point, arguments, image, findings);
}

}  // namespace kvsim::internal
