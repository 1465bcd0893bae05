// Compose files, Kubernetes manifests and Helm values.
#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "settings/served.h"

namespace kvsim::internal {
namespace {

using testing::HasSubstr;

TEST(ManifestTest, EveryKindOfWorkloadGivesTheSameSettings) {
  for (const char* text : {
           R"(
services:
  db: {image: postgres, command: [--max-connections, 9]}
  llm:
    image: vllm/vllm-openai
    deploy: {replicas: 3}
    command: >
      org/m
      --tensor-parallel-size ${GPUS:-2}
)",
           R"(
x-engine: &engine
  image: own/image
  entrypoint: [bash, -c]
  environment: {TP: 2}
  command: ["vllm serve org/m -tp $${TP:-1}"]
services: {a: *engine, b: {<<: *engine, scale: 2}}
)",
           R"(
kind: ConfigMap
metadata: {name: llm}
data: {MODEL: org/m, gpus: "2"}
---
kind: Deployment
spec:
  replicas: 3
  template:
    spec:
      initContainers: [{command: [vllm, serve, other]}]
      containers:
      - image: vllm/vllm-openai
        envFrom: [{configMapRef: {name: llm}}]
        env: [{name: TP, valueFrom: {configMapKeyRef: {name: llm, key: gpus}}}]
        args: [--model, $(MODEL), --tensor-parallel-size $(TP)]
)",
           R"(
kind: ConfigMap
data: {start.sh: "vllm serve org/m --config /etc/vllm.yaml", vllm.yaml: "tensor-parallel-size: 2"}
---
kind: StatefulSet
spec: {replicas: 3, template: {spec: {containers: [{command: [bash, /scripts/start.sh]}]}}}
)",
           R"(
kind: StatefulSet
spec:
  replicas: 6
  template: {spec: {containers: [{args: ["vllm serve org/m -tp 2 --nnodes 2 -r $POD_INDEX"]}]}}
)",
           R"(
kind: LeaderWorkerSet
spec:
  replicas: 3
  leaderWorkerTemplate:
    size: 2
    workerTemplate: {spec: {containers: [{command: [vllm, serve, org/m]}]}}
    leaderTemplate:
      spec: {containers: [{command: [sh, -c, 'ray start; vllm serve org/m -tp $(LWS_GROUP_SIZE)']}]}
)",
           R"(
servingEngineSpec:
  modelSpec:
  - {name: a, repository: vllm/vllm-openai, tag: latest, modelURL: org/m, replicaCount: 3,
     vllmConfig: {enablePrefixCaching: null, tensorParallelSize: 2}}
)",
           R"(
kind: ServingRuntime
metadata: {name: vllm}
spec: {containers: [{command: [python, -m, vllm.entrypoints.openai.api_server], args: [--model=/mnt/models]}]}
---
kind: InferenceService
spec: {predictor: {minReplicas: 3, model: {runtime: vllm, storageUri: "hf://org/m", args: [-tp=2]}}}
)",
           R"(
kind: LLMInferenceService
spec: {model: {uri: "hf://org/m"}, replicas: 3, parallelism: {tensor: 2}}
)",
           R"(
kind: Model
spec: {engine: VLLM, url: "hf://org/m", minReplicas: 3, args: [--tensor-parallel-size=2]}
)",
           R"(
llm_configs:
- model_loading_config: {model_id: chat, model_source: org/m}
  deployment_config: {num_replicas: 3}
  engine_kwargs: {tensor_parallel_size: 2}
)",
           R"(kubectl apply -f - <<END
{"kind": "Deployment", "spec": {"replicas": 3, "containers": [{"command": ["vllm", "serve", "org/m", "-tp", "2"]}]}}
END
)",
           "model: org/m\ntensor-parallel-size: 2\nreplicas: 3",
       }) {
    EXPECT_EQ(Given(Served(text)), "model=org/m replicas=3 tensor-parallel-size=2") << text;
  }
}

TEST(ManifestTest, ProductionStackTurnsPrefixCachingOffUnlessAsked) {
  EXPECT_EQ(Given(Served(R"(
servingEngineSpec:
  modelSpec:
  - repository: vllm/vllm-openai
    tag: v0.33.0
    modelURL: org/m
    vllmConfig: {maxModelLen: 4096, extraArgs: [--gpu-memory-utilization, "0.8"]}
routerSpec: {routingLogic: session}
)")),
            "enable-prefix-caching=false engine-version=0.33 gpu-memory-utilization=0.8 "
            "max-model-len=4096 model=org/m router=session");
}

TEST(ManifestTest, DynamoAndLlmdGiveBothSides) {
  for (const char* text : {
           R"(
kind: DynamoGraphDeployment
spec:
  services:
    Frontend: {envs: [{name: DYN_ROUTER_MODE, value: kv}]}
    A:
      replicas: 2
      extraPodSpec:
        mainContainer: {command: [python, -m, dynamo.vllm], args: [--model, org/m, -tp, 4, --max-num-seqs, 8]}
    B:
      replicas: 3
      extraPodSpec:
        mainContainer: {command: [sh, -c], args: ["python -m dynamo.vllm --model org/m -tp 2 --is-prefill-worker"]}
)",
           R"(
modelArtifacts: {uri: "hf://org/m"}
decode: {replicas: 2, parallelism: {tensor: 4}, containers: [{modelCommand: vllmServe, args: [--max-num-seqs, 8]}]}
prefill: {replicas: 3, parallelism: {tensor: 2}, containers: [{modelCommand: vllmServe}]}
)",
       }) {
    EXPECT_EQ(Given(Served(text)),
              "max-num-seqs=8 model=org/m prefill-replicas=3 prefill.max-num-seqs=default "
              "prefill.tensor-parallel-size=2 replicas=2 router=dynamo tensor-parallel-size=4");
  }
}

TEST(ManifestTest, ASideThatIsMissingHasTheSameFlags) {
  const Settings vllm =
      Served(R"(vllm serve --kv-transfer-config '{"kv_connector": "NixlConnector"}')");
  EXPECT_EQ(Given(vllm), "prefill-replicas=1");
  EXPECT_THAT(Warnings(vllm), HasSubstr("only one side"));
  // Only SGLang's decode side goes without a prefix cache.
  EXPECT_EQ(Given(Served("sglang serve --disaggregation-mode prefill")),
            "enable-prefix-caching=false engine=sglang prefill-replicas=1 "
            "prefill.enable-prefix-caching=default");
}

TEST(ManifestTest, FurtherNodesAreNotReplicas) {
  EXPECT_EQ(
      Given(Served("vllm serve m -tp 16 -n 2 -r 0\nvllm serve m -tp 16 -n 2 -r 1 --headless")),
      "model=m tensor-parallel-size=16");
}

TEST(ManifestTest, OfSeveralModelsOneMustBeChosen) {
  const std::string text =
      "services: {a: {command: vllm serve o/a}, b: {command: vllm serve o/b -tp 2}}";
  EXPECT_THAT(ErrorOf(text), HasSubstr("b beside a"));
  EXPECT_EQ(Given(Served(text, Settings().Set("model", "o/b"))),
            "model=o/b tensor-parallel-size=2");
}

TEST(ManifestTest, BadManifestsSayWhatIsWrong) {
  std::string aliases = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) {
    absl::StrAppendFormat(&aliases, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
  }
  EXPECT_THAT(ErrorOf(aliases), HasSubstr("too many values"));
  EXPECT_THAT(ErrorOf("a: &a [*a]"), HasSubstr("nested too deep"));
  EXPECT_THAT(ErrorOf("kind: Pod\nargs: [a\n"), HasSubstr("--serve:3: not valid YAML"));
  EXPECT_THAT(ErrorOf("kind: Service\nspec: {}"), HasSubstr("no vLLM or SGLang server"));
  EXPECT_THAT(ErrorOf("replicas: {{ .Values.n }}"), HasSubstr("helm template"));
  EXPECT_THAT(ErrorOf("command: [vllm, serve, m, -tp, $(TP)]"), HasSubstr("$(TP)"));
}

TEST(ManifestTest, ATasksSetupMayPinTheRelease) {
  EXPECT_EQ(Given(Served("setup: pip install vllm==0.33.0\nrun: vllm serve m")),
            "engine-version=0.33 model=m");
}

TEST(ManifestTest, AServiceUnderAProfileCountsOnlyIfNoOtherIsAServer) {
  const std::string debug = "services:\n  b: {command: vllm serve m -tp 2, profiles: [debug]}\n";
  EXPECT_EQ(Given(Served(debug)), "model=m tensor-parallel-size=2");
  const Settings both = Served(debug + "  a: {command: vllm serve m}");
  EXPECT_EQ(Given(both), "model=m");
  EXPECT_THAT(Warnings(both), HasSubstr("profiles"));
}

TEST(ManifestTest, AWorkloadHasItsAutoscalersLeastReplicas) {
  const auto scaled = [](const char* least, const char* target) {
    return Given(Served(absl::StrFormat(R"(kind: Deployment
metadata: {name: llm}
spec: {replicas: 2, template: {command: [vllm, serve, m]}}
---
spec: {scaleTargetRef: {name: %s}, %s})",
                                        target, least)));
  };
  EXPECT_EQ(scaled("minReplicas: 4", "llm"), "model=m replicas=4");
  EXPECT_EQ(scaled("minReplicaCount: 3", "llm"), "model=m replicas=3");
  EXPECT_EQ(scaled("minReplicas: 1", "llm"), "model=m replicas=2");
  EXPECT_EQ(scaled("minReplicas: 4", "web"), "model=m replicas=2");
}

TEST(ManifestTest, ARayServiceHoldsItsConfigAsText) {
  EXPECT_EQ(Given(Served(R"(kind: RayService
spec:
  serveConfigV2: |
    applications:
    - args:
        llm_configs:
        - model_loading_config: {model_id: m}
          runtime_env: {env_vars: {VLLM_MLA_DISABLE: 1}}
          deployment_config: {autoscaling_config: {min_replicas: 2}})")),
            "mla-disable=true model=m replicas=2");
}

TEST(ManifestTest, KubeAisBalancingChoosesTheRouter) {
  EXPECT_EQ(Given(Served("kind: Model\nspec: {engine: VLLM, url: 'hf://org/m', minReplicas: 2, "
                         "loadBalancing: {strategy: PrefixHash}}")),
            "model=org/m replicas=2 router=sglang");
}

TEST(ManifestTest, GpusThatTheFlagsDoNotUseAreReported) {
  const std::string container = "resources: {limits: {nvidia.com/gpu: 2}}\ncommand: vllm serve m";
  EXPECT_THAT(Warnings(Served(container)), HasSubstr("has 2 GPUs, and its flags use 1"));
  EXPECT_EQ(Warnings(Served(container + " -tp 2")), "");
}

TEST(ManifestTest, AVariableThatACommandReadsIsNotListedAsIgnored) {
  EXPECT_EQ(Warnings(Served("env: {TP: 2, N: 8, HOME: x}\n"
                            "command: [sh, -c, 'vllm serve m -tp $(TP) --max-num-seqs $N']")),
            "ignored, since they do not touch the cache: HOME");
}

TEST(ManifestTest, EachPlatformsCountOfReplicasIsRead) {
  for (const char* text : {
           "service: {replicas: 2}\nrun: vllm serve m",
           "service: {replica_policy: {min_replicas: 2}}\nrun: vllm serve m",
           "services: {a: {command: vllm serve m}, b: {extends: {service: a}}}",
           "metadata: {annotations: {autoscaling.knative.dev/minScale: 2}}\ncommand: vllm serve m",
           R"(items:
- {kind: Deployment, metadata: {name: a}, replicas: 2, command: vllm serve m}
- metadata: {ownerReferences: [{kind: Deployment, name: a}]}
  command: vllm serve m
- metadata: {ownerReferences: [{kind: ReplicaSet, name: a-5d8f}]}
  command: vllm serve m)",
           R"(items:
- {kind: Deployment, metadata: {name: a}, command: vllm serve m}
- {metadata: {ownerReferences: [{kind: ReplicaSet, name: b-5d8f}]}, command: vllm serve m})",
           R"(services:
  a: {environment: [M=m], command: [sh, -c, vllm serve $$M]}
  b: {environment: [X=1], extends: a})",
       }) {
    EXPECT_EQ(Given(Served(text)), "model=m replicas=2") << text;
  }
}

TEST(ManifestTest, ASkyTaskKnowsItsGpusAndItsImage) {
  for (const std::string gpus : {"'H100:4'", "{H100: 4}", "{H100:4, A100:4}", "['H100:4']"}) {
    EXPECT_EQ(Given(Served("resources: {image_id: 'docker:vllm/vllm-openai:v0.33.0', "
                           "accelerators: " +
                           gpus +
                           "}\nnum_nodes: 2\n"
                           "run: vllm serve m -tp $SKYPILOT_NUM_GPUS_PER_NODE "
                           "-pp $SKYPILOT_NUM_NODES")),
              "engine-version=0.33 model=m pipeline-parallel-size=2 tensor-parallel-size=4")
        << gpus;
  }
}

TEST(ManifestTest, LlmdWithoutAPrefillSideIsNotDisaggregated) {
  EXPECT_EQ(Given(Served(R"(modelArtifacts: {uri: "hf://org/m"}
prefill: {create: false}
decode:
  replicas: 2
  containers:
  - args: [--kv-transfer-config, '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}'])")),
            "model=org/m replicas=2 router=dynamo");
}

TEST(ManifestTest, TabsAreNamedAsTheCause) {
  EXPECT_THAT(ErrorOf("services:\n\tllm:\n\t\timage: a\n\t\tcommand: b"), HasSubstr("not tabs"));
}

TEST(ManifestTest, EachSliceOfADisaggregatedSetHasAllItsRoles) {
  EXPECT_EQ(Given(Served(R"(kind: DisaggregatedSet
spec:
  slices: 2
  roles:
    - {role: prefill, replicas: 3, command: [vllm, serve, m]}
    - {role: decode, replicas: 1, command: [vllm, serve, m]})")),
            "model=m prefill-replicas=6 replicas=2");
}

}  // namespace
}  // namespace kvsim::internal
