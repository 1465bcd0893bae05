#include "settings/server/find/charts.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/yaml.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

bool IsOn(const Json& value) { return value == true || value == "true"; }

std::string FlagFor(std::string_view camel_case) {
  std::string flag = "--";
  for (const char c : camel_case) {
    if (absl::ascii_isupper(c)) flag += '-';
    flag += absl::ascii_tolower(c);
  }
  return flag;
}

void Append(const Json& more, Json& list) {
  for (const Json& item : more) list.push_back(item);
}

void AppendFlag(const std::string& flag, const Json& value, Json& list) {
  if (!value.is_null()) list.push_back(flag + "=" + ValueText(value));
}

// `container` running `vllm serve` with `flags`, and then with its own arguments.
Json VllmContainer(const Json& container, Json flags) {
  Json made = container.is_object() ? container : Json::object();
  Append(ValueAt(container, "args"), flags);
  made["command"] = Json::array({"vllm", "serve"});
  made["args"] = std::move(flags);
  return made;
}

Json Workload(const Json& name, const Json& replicas, const Json& model, Json container) {
  return {{"metadata", {{"name", name}}},
          {"replicas", replicas},
          {"modelSource", model},
          {"container", std::move(container)}};
}

Json ProductionStackModel(const Json& spec, Findings& findings) {
  Json flags = Json::array();
  const Json& config = ValueAt(spec, "vllmConfig");
  if (config.is_object() && !config.empty() && !config.contains("enablePrefixCaching")) {
    flags.push_back("--no-enable-prefix-caching");
    findings.notes.emplace_back(
        "production-stack's chart turns prefix caching off where vllmConfig lacks "
        "enablePrefixCaching");
  }
  for (const auto& [key, value] : config.items()) {
    if (!IsOneOf(key, "extraArgs v0 v1 prometheusMultiprocDir"))
      AppendFlag(FlagFor(key), value, flags);
  }
  if (IsOn(ValueAt(spec, "enableLoRA"))) flags.push_back("--enable-lora");
  if (IsOn(ValueAt(spec, "lmcacheConfig.enabled"))) {
    flags.push_back("--kv-transfer-config.kv_connector=LMCacheConnectorV1");
  }
  Json container = {
      {"image", ValueText(ValueAt(spec, "repository")) + ":" + ValueText(ValueAt(spec, "tag"))},
      {"args", ValueAt(config, "extraArgs")},
      {"env", ValueAt(spec, "env")}};
  if (ValueText(ValueAt(config, "v0")) == "1") container["envs"] = {{"VLLM_USE_V1", "0"}};
  return Workload(ValueAt(spec, "name"), ValueAt(spec, "replicaCount"), ValueAt(spec, "modelURL"),
                  VllmContainer(container, std::move(flags)));
}

// vLLM's production-stack.
Json ProductionStack(const Json& values, Findings& findings) {
  Json workloads = Json::array();
  for (const Json& spec : ValueAt(values, "servingEngineSpec.modelSpec")) {
    if (ValueAt(spec, "enabled") != false)
      workloads.push_back(ProductionStackModel(spec, findings));
  }
  findings.routing = ValueText(ValueAt(values, "routerSpec.routingLogic"));
  return workloads;
}

Json ParallelismFlags(const Json& side) {
  Json flags = Json::array();
  for (const char* way : {"tensor", "pipeline", "data"}) {
    AppendFlag(absl::StrCat("--", way, "-parallel-size"),
               ValueAt(side, absl::StrCat("parallelism.", way)), flags);
  }
  if (IsOn(ValueAt(side, "parallelism.expert"))) flags.push_back("--enable-expert-parallel");
  return flags;
}

// One side in llm-d's or KServe's terms: its first container is the engine, and the platform
// supplies the command unless the user has.
Json SideWorkload(const std::string& role, const Json& side, const Json& containers,
                  const Json& model, Findings& findings) {
  findings.used_names.insert({"TP_SIZE", "DP_SIZE", "DP_SIZE_LOCAL", "LWS_WORKER_INDEX"});
  Json container = containers.is_array() && !containers.empty() ? containers[0] : Json::object();
  if (ValueAt(container, "command").empty()) {
    container = VllmContainer(container, ParallelismFlags(side));
  }
  const auto size = [&](const char* way) {
    const Json& stated = ValueAt(side, absl::StrCat("parallelism.", way));
    return stated.is_null() ? Json(1) : stated;
  };
  Json workload = Workload(role, ValueAt(side, "replicas"), model, std::move(container));
  workload["env"] = {
      {"TP_SIZE", size("tensor")}, {"DP_SIZE", size("data")}, {"LWS_WORKER_INDEX", 0}};
  if (const Json& local = ValueAt(side, "parallelism.dataLocal"); !local.is_null()) {
    workload["env"]["DP_SIZE_LOCAL"] = local;
  }
  return workload;
}

// "hf://ID" names a model; a path in a volume may not.
Json ModelOf(const Json& artifact) {
  const Json& uri = ValueAt(artifact, "uri");
  const Json& name = ValueAt(artifact, "name");
  return !ValueText(uri).starts_with("hf://") && Contains(ValueText(name), '/') ? name : uri;
}

// llm-d's modelservice chart.
Json ModelService(const Json& values, Findings& findings) {
  Json workloads = Json::array();
  for (const std::string role : {"decode", "prefill"}) {
    const Json& side = ValueAt(values, role);
    if (!side.is_object() || ValueAt(side, "create") == false) continue;
    workloads.push_back(SideWorkload(role, side, ValueAt(side, "containers"),
                                     ModelOf(ValueAt(values, "modelArtifacts")), findings));
  }
  findings.has_no_prefill_side =
      ValueAt(values, "prefill.create") == false || ValueAt(values, "prefill.replicas") == 0;
  findings.routing = "llm-d";
  return workloads;
}

// KServe's LLMInferenceService.
Json LlmInferenceService(const Json& document, Findings& findings) {
  const Json& spec = ValueAt(document, "spec");
  const Json model = ModelOf(ValueAt(spec, "model"));
  const bool has_prefill = ValueAt(spec, "prefill").is_object();
  Json workloads = Json::array();
  const auto add = [&](const std::string& name, const Json& side) {
    Json workload = SideWorkload(name, side, ValueAt(side, "template.containers"), model, findings);
    Json& container = workload["container"];
    for (const Json& variable : ValueAt(container, "env")) {
      if (ValueAt(variable, "name") != "VLLM_ADDITIONAL_ARGS" || !container["args"].is_array())
        continue;
      Append(Json(SplitWords(ValueText(ValueAt(variable, "value")))), container["args"]);
      findings.used_names.insert("VLLM_ADDITIONAL_ARGS");
    }
    if (has_prefill) workload["role"] = name;
    workloads.push_back(std::move(workload));
  };
  add(has_prefill ? "decode" : ValueText(ValueAt(document, "metadata.name")), spec);
  if (has_prefill) add("prefill", ValueAt(spec, "prefill"));
  if (ValueAt(spec, "router.scheduler").is_object()) findings.routing = "llm-d";
  return workloads;
}

bool IsServingRuntime(const Json& document) {
  return IsOneOf(ValueText(ValueAt(document, "kind")), "*ServingRuntime");
}

// KServe's InferenceService, over the runtime that it names if that was pasted too.
Json InferenceService(const Json& document, const std::vector<Json>& runtimes) {
  const Json& predictor = ValueAt(document, "spec.predictor");
  const Json& model = ValueAt(predictor, "model");
  const auto runtime = std::ranges::find_if(runtimes, [&](const Json& other) {
    return ValueAt(other, "metadata.name") == ValueAt(model, "runtime") &&
           ValueAt(other, "spec.containers").is_array() &&
           !ValueAt(other, "spec.containers").empty();
  });
  Json container = Json::object();
  if (runtime != runtimes.end() && ValueAt(*runtime, "spec.containers")[0].is_object()) {
    container = ValueAt(*runtime, "spec.containers")[0];
  }
  for (const char* key : {"args", "env"}) {
    Json both = Json::array();
    Append(ValueAt(container, key), both);
    Append(ValueAt(model, key), both);
    container[key] = std::move(both);
  }
  if (model.contains("resources")) container["resources"] = model.at("resources");
  if (!container.contains("command")) container = VllmContainer(container, Json::array());
  return Workload(ValueAt(document, "metadata.name"), ValueAt(predictor, "minReplicas"),
                  ValueAt(model, "storageUri"), std::move(container));
}

Json KubeAiModel(const Json& document, Findings& findings) {
  const Json& spec = ValueAt(document, "spec");
  findings.routing = ValueText(ValueAt(spec, "loadBalancing.strategy"));
  const Json& least = ValueAt(spec, spec.contains("replicas") ? "replicas" : "minReplicas");
  return Workload(ValueAt(document, "metadata.name"), least == 0 ? Json() : least,
                  ValueAt(spec, "url"),
                  VllmContainer({{"args", ValueAt(spec, "args")}, {"env", ValueAt(spec, "env")}},
                                Json::array()));
}

// Gives a SkyPilot task the replicas, image and variables that it would run with.
void CompleteSkyTask(Json& task, Findings& findings) {
  // "H100:4", or a choice of such, of which the first counts.
  const Json& accelerators = ValueAt(task, "resources.accelerators");
  std::string gpus = ValueText(accelerators);
  if (accelerators.is_structured() && !accelerators.empty()) {
    const auto first = accelerators.items().begin();
    gpus = first.value().is_null() ? first.key() : ValueText(first.value());
  }
  const Json& nodes = ValueAt(task, "num_nodes");
  Json variables = {{"SKYPILOT_NUM_NODES", nodes.is_null() ? Json(1) : nodes},
                    {"SKYPILOT_NODE_RANK", 0}};
  if (!gpus.empty()) {
    variables["SKYPILOT_NUM_GPUS_PER_NODE"] =
        ParseCount(gpus.substr(gpus.rfind(':') + 1)).value_or(1);
  }
  for (const auto& [name, value] : variables.items()) findings.used_names.insert(name);
  Json added = {{"environment", variables}};
  for (const char* path : {"service.replicas", "service.replica_policy.min_replicas"}) {
    const Json& least = ValueAt(task, path);
    if (!least.is_null() && least != 0) added["replicas"] = least;
  }
  const std::string image = ValueText(ValueAt(task, "resources.image_id"));
  if (image.starts_with("docker:")) added["image"] = image.substr(image.find(':') + 1);
  task.merge_patch(added);
}

// KubeRay keeps Ray Serve's own config as a text. Its engines run on the workers.
void OpenServeConfig(Json& service, Findings& findings) {
  const std::string text = ValueText(ValueAt(service, "spec.serveConfigV2"));
  findings.Charge(text.size());
  Json config = {{"documents", ParseYamlDocuments(text, "serveConfigV2")}, {"env", Json::array()}};
  for (const Json& group : ValueAt(service, "spec.rayClusterConfig.workerGroupSpecs")) {
    for (const Json& container : ValueAt(group, "template.spec.containers"))
      Append(ValueAt(container, "env"), config["env"]);
  }
  service["spec"]["serveConfigV2"] = std::move(config);
}

// A workload has at least its autoscaler's least count.
void ApplyAutoscalers(std::vector<Json>& documents, Findings& findings) {
  std::map<std::string, Json> least;  // by target
  for (const Json& document : documents) {
    const Json& spec = ValueAt(document, "spec");
    if (!spec.contains("scaleTargetRef")) continue;
    least[ValueText(ValueAt(spec, "scaleTargetRef.name"))] =
        ValueAt(spec, spec.contains("minReplicas") ? "minReplicas" : "minReplicaCount");
  }
  for (Json& document : documents) {
    const auto found = least.find(ValueText(ValueAt(document, "metadata.name")));
    if (found == least.end() || !ValueAt(document, "spec.template").is_object()) continue;
    const auto count = [](const Json& value) { return ParseCount(ValueText(value)).value_or(1); };
    if (count(found->second) > count(ValueAt(document, "spec.replicas")))
      document["spec"]["replicas"] = found->second;
    findings.notes.emplace_back("the replicas are those before any autoscaling; see --replicas");
  }
}

}  // namespace

void RenderCharts(std::vector<Json>& documents, Findings& findings) {
  ApplyAutoscalers(documents, findings);
  std::vector<Json> runtimes;
  std::ranges::copy_if(documents, std::back_inserter(runtimes), IsServingRuntime);
  bool has_service = false;
  for (Json& document : documents) {
    const Json kind = ValueAt(document, "kind");
    if (document.contains("servingEngineSpec")) {
      document = ProductionStack(document, findings);
    } else if (document.contains("modelArtifacts")) {
      document = ModelService(document, findings);
    } else if (kind == "LLMInferenceService") {
      document = LlmInferenceService(document, findings);
    } else if (kind == "InferenceService" &&
               ValueAt(document, "spec.predictor.model").is_object()) {
      document = InferenceService(document, runtimes);
      findings.Charge(ValueText(document).size());
      has_service = true;
    } else if (kind == "Model" && ValueAt(document, "spec.engine") == "VLLM") {
      document = KubeAiModel(document, findings);
    } else if (ValueAt(document, "spec.serveConfigV2").is_string()) {
      OpenServeConfig(document, findings);
    } else if (ValueAt(document, "run").is_string()) {
      CompleteSkyTask(document, findings);
    } else if (kind == "InferencePool") {
      findings.routing = "llm-d";
    }
  }
  if (has_service) std::erase_if(documents, IsServingRuntime);
}

}  // namespace kvsim::internal
