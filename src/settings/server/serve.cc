#include "settings/server/serve.h"

#include <filesystem>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"
#include "settings/server/find/find.h"
#include "settings/server/read/fleet.h"
#include "settings/server/yaml.h"

namespace kvsim::internal {

Sweep ReadServed(std::string_view text, const ServeContext& context,
                 std::vector<std::string>& files) {
  constexpr Bytes kMaxLogBytes = Bytes{64} << 20;
  std::string name = "--serve";
  std::string stored;
  std::optional<std::string> folder = context.folder;
  if (text.starts_with('@') && folder) {
    const std::string path(text.substr(1));
    name = path == "-" ? "/dev/stdin" : PastedFiles(folder).Locate(path).value_or(path);
    stored = ReadTextFile(files.emplace_back(name), kMaxLogBytes);
    text = stored;
    folder = std::filesystem::path(name).parent_path();
  }
  Findings findings = {.files = PastedFiles(folder)};
  FindServers(text, name, findings);
  if (findings.servers.empty()) {
    Fail(
        "%s: no vLLM or SGLang server is started here. --serve takes a whole command in quotes, "
        "with `vllm serve` or `sglang.launch_server` in it, or @FILE for a script, a compose file, "
        "manifests, Helm values or a start-up log%s",
        name, findings.notes.empty() ? "" : ". Here, " + findings.notes.front());
  }
  Sweep sweep = FleetSettings(findings, context.overrides, name);
  sweep.fixed.set_from_server();
  const std::vector<std::string>& opened = findings.files.read_from_disk();
  files.insert(files.end(), opened.begin(), opened.end());
  return sweep;
}

Sweep ReadVllmConfigFile(const std::string& path, const ServeContext& context) {
  Findings findings = {.files = PastedFiles(context.folder)};
  findings.Add({.values = ReadServerConfig(ReadTextFile(path, kMaxYamlConfigBytes), path)});
  return FleetSettings(findings, context.overrides, path);
}

}  // namespace kvsim::internal
