// Compose files and Kubernetes manifests. Workloads come in many kinds, so this goes by shape: it
// walks down to whatever looks like a container, gathering names, labels, counts and variables.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/find/charts.h"
#include "settings/server/find/find.h"
#include "settings/server/yaml.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

// The first of the paths that has a number or a text.
std::optional<std::string> FirstText(const Json& node, std::string_view paths) {
  for (const std::string_view path : SplitAt(' ', paths)) {
    const Json& value = ValueAt(node, path);
    if (value.is_primitive() && !value.is_null()) return ValueText(value);
  }
  return std::nullopt;
}

// Kubernetes puts in $(NAME) where NAME is a variable of the container.
std::string WithReferences(std::string_view text, const Server& server, Findings& findings) {
  std::string expanded;
  for (std::size_t at = text.find("$("); at != std::string_view::npos; at = text.find("$(")) {
    constexpr std::size_t kLongestName = 256;
    const std::string_view ahead = text.substr(at + 2, kLongestName);
    const std::string name(ahead.substr(0, ahead.find(')')));
    const auto found = server.environment.find(name);
    const bool is_known = found != server.environment.end() && name.size() < ahead.size();
    expanded.append(text.substr(0, at)).append(is_known ? found->second : "$(");
    findings.Charge(is_known ? found->second.size() : 0);
    if (is_known) findings.used_names.insert(name);
    text.remove_prefix(at + 2 + (is_known ? name.size() + 1 : 0));
  }
  return expanded.append(text);
}

// Compose puts its variables into every text before it reads any.
void Interpolate(Json& node, ShellVariables& variables) {
  if (node.is_string()) node = ExpandVariables(ValueText(node), variables);
  if (!node.is_structured()) return;
  for (Json& child : node) Interpolate(child, variables);
}

// The objects of a listing, without those that a controller has made from another among them.
std::vector<Json> UsersOwn(std::vector<Json> documents) {
  std::vector<Json> objects;
  for (Json& document : documents) {
    if (ValueAt(document, "items").is_array()) {
      for (Json& item : document["items"]) objects.push_back(std::move(item));
    } else {
      objects.push_back(std::move(document));
    }
  }
  std::set<std::pair<std::string, std::string>> names;  // with their kinds
  for (const Json& object : objects)
    names.emplace(ValueText(ValueAt(object, "kind")), ValueText(ValueAt(object, "metadata.name")));
  const auto is_here = [&](const Json& owner) {
    const std::string kind = ValueText(ValueAt(owner, "kind"));
    const std::string name = ValueText(ValueAt(owner, "name"));
    // A Deployment names its sets after itself.
    return names.contains({kind, name}) ||
           (kind == "ReplicaSet" &&
            names.contains({"Deployment", name.substr(0, name.rfind('-'))}));
  };
  std::erase_if(objects, [&](const Json& object) {
    return std::ranges::any_of(ValueAt(object, "metadata.ownerReferences"), is_here);
  });
  return objects;
}

class ManifestWalker {
 public:
  explicit ManifestWalker(Findings& findings) : findings_(findings) {}

  void WalkAll(std::vector<Json> documents) {
    documents = UsersOwn(std::move(documents));
    for (Json& document : documents) {
      if (ValueAt(document, "kind") == "ConfigMap") KeepConfigMap(std::exchange(document, {}));
      if (document.contains("services") && !document.contains("kind")) InterpolateCompose(document);
    }
    RenderCharts(documents, findings_);
    for (const Json& document : documents) Walk(document, {});
  }

 private:
  void KeepConfigMap(const Json& document) {
    const Json& data = ValueAt(document, "data");
    for (const auto& [key, value] : data.items()) findings_.files.Hold(key, ValueText(value));
    config_maps_[ValueText(ValueAt(document, "metadata.name"))] = data;
  }

  void InterpolateCompose(Json& document) {
    Server project;
    ReadEnvironmentFile(".env", project, findings_);
    ShellVariables variables;
    for (const auto& [name, value] : project.environment) variables.Set(name, {value});
    Interpolate(document, variables);
    findings_.used_names.insert(variables.used().begin(), variables.used().end());
    project_ = std::move(project.environment);
  }

  // A compose service over the one that it extends, whose variables go to `inherited`.
  Json Extended(const Json& service, const Json& services, Server& inherited, int depth = 0) {
    const Json& extends = ValueAt(service, "extends");
    if (extends.is_null()) return service;
    const auto base = services.find(FirstText(extends, "service").value_or(ValueText(extends)));
    if (extends.contains("file") || base == services.end() || depth == kDeepestScript) {
      findings_.notes.emplace_back("a service extends one that is not here, and was not read");
      return service;
    }
    Json whole = Extended(*base, services, inherited, depth + 1);
    NoteEnvironment(whole, inherited);
    findings_.Charge(ValueText(whole).size());
    whole.merge_patch(service);
    return whole;
  }

  void Walk(const Json& node, const Server& outer) {
    if (node.is_array()) {
      for (const Json& item : node) Walk(item, outer);
    }
    if (!node.is_object()) return;
    findings_.Charge(outer);
    Server around = outer;
    NoteWorkload(node, around);
    NoteEnvironment(node, around);
    if (Starts(node, around)) return;
    const std::size_t known = findings_.servers.size();
    // The workers of a group are further nodes of their leader's server.
    for (const bool workers : {false, true}) {
      if (workers && findings_.servers.size() > known) return;
      for (const auto& [key, child] : node.items()) {
        if (IsOneOf(key, "workerTemplate workerGroupSpecs") == workers)
          WalkChild(key, child, around);
      }
    }
  }

  void WalkChild(const std::string& key, const Json& child, Server& around) {
    if (!child.is_structured() ||
        IsOneOf(key, "metadata status initContainers lifecycle healthcheck *Probe x-* env*")) {
      return;
    }
    if (key != "services" || !child.is_object()) {
      Walk(child, around);
      return;
    }
    const std::size_t known = findings_.servers.size();
    WalkServices(child, /*started=*/true, around);
    const std::size_t started = findings_.servers.size();
    // Where every server has a profile, the user starts one.
    WalkServices(child, /*started=*/false, around);
    if (started == known && findings_.servers.size() > known + 1)
      findings_.notes.emplace_back("the servers of all profiles are taken to be started");
    if (started == known || findings_.servers.size() == started) return;
    findings_.servers.resize(started);
    findings_.notes.emplace_back(
        "the servers of profiles that compose does not start are left out");
  }

  void WalkServices(const Json& services, bool started, const Server& around) {
    const auto is_chosen = [&](const Json& profile) {
      const auto chosen = project_.find("COMPOSE_PROFILES");
      return chosen != project_.end() &&
             std::ranges::count(SplitAt(',', chosen->second), ValueText(profile)) > 0;
    };
    for (const auto& [name, service] : services.items()) {
      const Json& profiles = ValueAt(service, "profiles");
      if ((profiles.empty() || std::ranges::any_of(profiles, is_chosen)) != started) continue;
      findings_.Charge(around);
      Server inherited = around;
      inherited.name = name;
      const Json whole = Extended(service, services, inherited);
      Walk(whole, inherited);
    }
  }

  void NoteWorkload(const Json& node, Server& around) {
    around.name = FirstText(node, "metadata.name").value_or(around.name);
    if (node.contains("replicas")) around.name = FirstText(node, "name").value_or(around.name);
    around.model = FirstText(node, "modelSource").value_or(around.model);
    if (auto count = FirstText(node, "replicas replicaCount deploy.replicas scale minReplicas")) {
      around.replicas = std::move(count);
    }
    for (const auto& [key, value] : ValueAt(node, "metadata.annotations").items()) {
      if (IsOneOf(key, "autoscaling.knative.dev/min*cale") && ValueText(value) != "0")
        around.replicas = ValueText(value);
    }
    if (ValueAt(node, "kind") == "StatefulSet") around.replicas_are_nodes = true;
    if (ValueAt(node, "kind") == "DisaggregatedSet") {
      around.slices = ParseCount(FirstText(node, "spec.slices").value_or("1")).value_or(-1);
    }
    if (node.contains("workerTemplate")) {
      around.environment["LWS_GROUP_SIZE"] = FirstText(node, "size").value_or("1");
      around.environment["LWS_WORKER_INDEX"] = "0";
      findings_.used_names.insert({"LWS_GROUP_SIZE", "LWS_WORKER_INDEX"});
    }
    for (const auto& [resource, count] : ValueAt(node, "resources.limits").items()) {
      if (IsOneOf(resource, "gpu */gpu")) around.gpus = ParseCount(ValueText(count));
    }
    std::string role = FirstText(node, "subComponentType componentType role type").value_or("");
    for (const auto& [label, value] : ValueAt(node, "metadata.labels").items()) {
      if (label.ends_with("role")) role = ValueText(value);
    }
    if (role == "prefill") around.side = ServerSide::kPrefill;
    if (role == "decode") around.side = ServerSide::kDecode;
  }

  void NoteEnvironment(const Json& node, Server& around) {
    for (const Json& file : ValueAt(node, "env_file")) {
      AddEnvironmentFile(FirstText(file, "path").value_or(ValueText(file)), around, findings_);
    }
    for (const Json& source : ValueAt(node, "envFrom")) {
      const auto found = config_maps_.find(ValueText(ValueAt(source, "configMapRef.name")));
      if (found != config_maps_.end()) {
        AddVariables(found->second, around);
      } else if (source.contains("configMapRef")) {
        findings_.notes.emplace_back("a ConfigMap of variables is not here, and was not read");
      }
    }
    for (const char* key : {"env", "envs", "environment", "runtime_env.env_vars"})
      AddVariables(ValueAt(node, key), around);
    for (const Json& volume : ValueAt(node, "volumes")) {
      if (volume.is_string()) AddMount(ValueText(volume), around);
    }
    const auto mode = around.environment.find("DYN_ROUTER_MODE");
    if (mode != around.environment.end()) findings_.routing = mode->second;
  }

  void AddVariables(const Json& variables, Server& around) {
    for (const auto& [key, entry] : variables.items()) {
      std::string name = variables.is_object() ? key : ValueText(entry);
      std::optional<std::string> value;
      if (entry.is_object()) {
        name = FirstText(entry, "name").value_or(key);
        value = StatedValue(entry);
      } else if (variables.is_object() && !entry.is_null()) {
        value = ValueText(entry);
      } else if (project_.contains(name)) {
        value = project_.at(name);
      }
      if (value) name.append("=").append(WithReferences(*value, around, findings_));
      findings_.Charge(name.size());
      AddToEnvironment(name, around);
    }
  }

  std::optional<std::string> StatedValue(const Json& entry) const {
    if (!entry.contains("valueFrom")) return ValueText(ValueAt(entry, "value"));
    const Json& reference = ValueAt(entry, "valueFrom.configMapKeyRef");
    const auto map = config_maps_.find(ValueText(ValueAt(reference, "name")));
    const std::string key = ValueText(ValueAt(reference, "key"));
    if (map == config_maps_.end() || !map->second.contains(key)) return std::nullopt;
    return ValueText(map->second.at(key));
  }

  Words WordsOf(const Json& node, const Server& around) {
    if (node.is_string()) return SplitWords(WithReferences(ValueText(node), around, findings_));
    Words words;
    for (const Json& item : node)
      words.push_back(WithReferences(ValueText(item), around, findings_));
    return words;
  }

  bool Starts(const Json& node, Server& around) {
    const std::size_t known = findings_.servers.size();
    const Json& image = ValueAt(node, "image");
    if (image.is_string()) around.package = ValueText(image);
    if (image.contains("repository")) {
      around.package = ValueText(image.at("repository")) + ":" + ValueText(ValueAt(image, "tag"));
    }
    if (ValueAt(node, "run").is_string()) {                         // SkyPilot
      const std::string setup = ValueText(ValueAt(node, "setup"));  // which may pin the engine
      FindInScript(setup + "\n" + ValueText(node.at("run")), around, findings_, 1);
    } else if (ValueAt(node, "commands").is_array()) {  // dstack
      FindInScript(absl::StrJoin(WordsOf(node.at("commands"), around), "\n"), around, findings_, 1);
    } else if (node.contains("engine_kwargs") || node.contains("model_loading_config")) {
      AddRayServeModel(node, around);
    } else if (!node.contains("args")) {
      const char* entry_point = node.contains("entryPoint") ? "entryPoint" : "entrypoint";
      const Words program = WordsOf(ValueAt(node, entry_point), around);
      const Json& command = ValueAt(node, "command");
      Words arguments = WordsOf(command, around);
      const bool is_script = !program.empty() && program.back() == "-c" && command.is_string();
      if (is_script && arguments.size() > 1) arguments = {ValueText(command)};
      FindInContainer(program, arguments, around, findings_);
    } else if (!ValueAt(node, "args").is_object()) {
      FindInContainer(WordsOf(ValueAt(node, "command"), around), WordsOf(node.at("args"), around),
                      around, findings_);
    }
    return findings_.servers.size() > known;
  }

  void AddRayServeModel(const Json& config, const Server& around) {
    Server server = around;
    server.model =
        FirstText(config, "model_loading_config.model_source model_loading_config.model_id")
            .value_or("");
    server.replicas = FirstText(config,
                                "deployment_config.num_replicas "
                                "deployment_config.autoscaling_config.min_replicas");
    for (const auto& [key, value] : ValueAt(config, "engine_kwargs").items()) {
      server.values.push_back({key, value});
    }
    findings_.Add(std::move(server));
  }

  Findings& findings_;
  std::map<std::string, Json> config_maps_;
  std::map<std::string, std::string> project_;  // compose's .env
};

// A server's own config file, or a list of its flags.
void FindBareFlags(const Json& document, const std::string& text, const std::string& name,
                   Findings& findings) {
  Words flags;
  for (const auto& [key, value] : document.items()) {
    if (document.is_array() || value.is_primitive()) {
      flags.push_back(document.is_array() ? ValueText(value) : "--" + key);
    }
  }
  const std::optional<ServerKind> kind = EngineOfFlags(flags);
  if (document.is_array()) {
    FindInContainer({}, flags, {}, findings);
  } else if (!document.contains("kind") && (kind || ValueAt(document, "model").is_string())) {
    findings.Add(
        {.kind = kind.value_or(ServerKind::kVllm), .values = ReadServerConfig(text, name)});
  }
}

}  // namespace

bool IsManifest(std::string_view text) {
  const std::vector<std::string_view> lines = SplitAt('\n', text);
  const auto first = std::ranges::find_if(lines, [](auto line) { return Trimmed(line)[0] != '#'; });
  if (first == lines.end()) return false;
  const std::string_view line = Trimmed(*first);
  const std::string_view word = line.substr(0, line.find(' '));
  return (word.ends_with(':') && word != ":") || word == "---" || word == "-" ||
         word.starts_with('{');
}

void FindInManifest(const std::string& text, const std::string& name, Findings& findings) {
  if (Contains(text, "{{") && Contains(text, " .Values.")) {
    Fail("%s: a Helm template; give its values file, or what `helm template` prints", name);
  }
  std::vector<Json> documents = ParseYamlDocuments(text, name);
  const std::size_t known = findings.servers.size();
  try {
    ManifestWalker(findings).WalkAll(documents);
  } catch (const Error& error) {
    Fail("%s: %s", name, error.what());
  }
  if (findings.servers.size() == known && documents.size() == 1) {
    FindBareFlags(documents[0], text, name, findings);
  }
}

}  // namespace kvsim::internal
