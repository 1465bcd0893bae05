// What kind of text was pasted.
#include "base/text.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/server/find/find.h"
#include "settings/sources.h"

namespace kvsim::internal {
namespace {

// Without the colours of a terminal.
std::string Uncoloured(std::string_view text) {
  std::string plain;
  for (std::size_t at = text.find("\x1B["); at != std::string_view::npos; at = text.find("\x1B[")) {
    plain += text.substr(0, at);
    text.remove_prefix(std::min(text.find_first_not_of("0123456789;", at + 2), text.size() - 1) +
                       1);
  }
  return plain.append(text);
}

// Undoes what editors, chat programs and other shells do to a command.
std::string WithPlainCharacters(std::string_view text) {
  const std::string spaced = absl::StrReplaceAll(ToAbsl(text), {{"\r\n", "\n"},
                                                                {"\r", "\n"},
                                                                {"\u00A0", " "},
                                                                {"\u2002", " "},
                                                                {"\u2003", " "},
                                                                {"\u2007", " "},
                                                                {"\u2009", " "},
                                                                {"\u202F", " "},
                                                                {"\u3000", " "},
                                                                {"\u200B", ""},
                                                                {"\uFEFF", ""},
                                                                {"\u2010", "-"},
                                                                {"\u2011", "-"},
                                                                {"\u2212", "-"},
                                                                {"\u2018", "'"},
                                                                {"\u2019", "'"}});
  return absl::StrReplaceAll(spaced, {{" \u2013-", " --"},
                                      {" \u2013\u2013", " --"},
                                      {" \u2013", " --"},
                                      {" \u2014", " --"},
                                      {"\n\u2013", "\n--"},
                                      {"\n\u2014", "\n--"},
                                      {"\u201C", "\""},
                                      {"\u201D", "\""},
                                      {" `\n", " \\\n"},
                                      {" ^\n", " \\\n"}});
}

// Of Markdown, only the code counts. Line numbers stay as they were.
std::string CodeIn(const std::string& text) {
  if (!text.starts_with("```") && !Contains(text, "\n```")) return text;
  std::string code;
  bool inside = false;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool is_fence = absl::StartsWith(line, "```");
    if (inside && !is_fence) code.append(line.data(), line.size());
    code += '\n';
    inside = inside != is_fence;
  }
  return code;
}

}  // namespace

void FindServers(std::string_view pasted, const std::string& name, Findings& findings) {
  const std::string text = Uncoloured(pasted);
  if (FindInLog(text, findings)) return;
  if (std::ssize(text) > kMaxConfigBytes) {
    Fail("%s: longer than %s, and not a start-up log", name, FormatBytes(kMaxConfigBytes));
  }
  const std::string code = CodeIn(WithPlainCharacters(text));
  const bool is_manifest = IsManifest(code);
  if (is_manifest) FindInManifest(code, name, findings);
  if (!findings.servers.empty()) return;
  try {
    if (IsDockerfile(code)) {
      FindInDockerfile(code, findings);
    } else if (IsUnitFile(code)) {
      FindInUnitFile(code, findings);
    } else if (!is_manifest || std::ranges::count(Trimmed(code), '\n') == 0) {
      FindInScript(code, {}, findings);
    }
  } catch (const Error& error) {
    Fail("%s: %s", name, error.what());
  }
}

}  // namespace kvsim::internal
