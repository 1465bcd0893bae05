// Commands and scripts.
#include <gmock/gmock.h>

#include "settings/served.h"
#include "settings/server/read/flag_list.h"

namespace kvsim::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kUsual = "max-num-seqs=8 model=org/m tensor-parallel-size=2";

TEST(ServeTest, EveryWayToStartVllmGivesTheSameSettings) {
  for (const char* command : {
           "vllm serve org/m --max-num-seqs 8 -tp 2",
           "$ /opt/bin/vllm serve 'org/m' --max_num_seqs=8 --tensor_parallel_size \"2\"",
           "vllm serve --max-num-seqs 8 org/m -tp=2",
           "vllm serve org/m --max-num-seq 8 --tensor-parallel 2",
           "vllm serve org/m --max-num-seqs 4 -tp 2 --max-num-seqs 8",
           "CUDA_VISIBLE_DEVICES=0,1 nohup vllm serve org/m -tp 2 --max-num-seqs 8 > log 2>&1 &",
           "python3 -m vllm.entrypoints.openai.api_server --model org/m -tp 2 --max-num-seqs 8",
           "docker run --rm --gpus all -p 80:80 vllm/vllm-openai --model org/m -tp 2 "
           "--max-num-seqs 8",
           "ID=$(docker run -d vllm/vllm-openai org/m -tp 2 --max-num-seqs 8)\necho $ID",
           "docker run -it --name vllm -e N=8 own/image --model org/m -tp 2 --max-num-seqs 8",
           "docker run -e N=8 --entrypoint sh vllm/vllm-openai -c 'vllm serve org/m -tp 2 "
           "--max-num-seqs $N'",
           "vllm serve org/m -tp 2 --max-num-seqs 8 -O3 -cc.mode=3 --seed 7 --tokenizer t "
           "--swap-space 4",
           "--model org/m -tp 2 --max-num-seqs 8 --no-fully-sharded-loras --served-model-name a "
           "b/c",
           "[Service]\nExecStart=/opt/bin/vllm serve org/m -tp 2 --max-num-seqs 8\nRestart=always",
           "FROM vllm/vllm-openai\nENV N=8\nENTRYPOINT vllm serve org/m \\\n -tp 2 --max-num-seqs "
           "$N",
           "FROM vllm/vllm-openai\nCMD [\"org/m\", \"-tp\", \"2\", \"--max-num-seqs\", \"8\"]",
           "vllm serve /root/hub/models--org--m/snapshots/abc -tp 2 --max-num-seqs 8",
           "cat > c.yaml <<END\nmax-num-seqs: 8\ntensor_parallel_size: 4\nEND\nvllm serve org/m "
           "-tp 2 --config c.yaml",
       }) {
    EXPECT_EQ(Given(Served(command)), kUsual) << command;
  }
}

TEST(ServeTest, TheMarksOfPastingDoNotMatter) {
  for (const char* command : {
           "vllm serve org/m \\\n  --max-num-seqs 8 \\  \r\n  -tp 2  # two GPUs\n",
           "vllm serve org/m \\ --max-num-seqs 8 \\ -tp 2",
           "vllm serve org/m\n  --max-num-seqs 8\n  # --max-num-seqs 9\n  -tp 2",
           "vllm serve org/m \\\n> --max-num-seqs 8 \\\n> -tp 2",
           "vllm serve org/m --port 80 \u2013max-num-seqs 8 \u2014tensor-parallel-size 2",
           "vllm serve \u201Corg/m\u201D --port 8000\u00A0--max-num-seqs 8 -tp 2",
           "vllm serve org/m `\r\n --max-num-seqs 8 ^\r\n -tp 2",
           "vllm serve org/m `# the model` --api-key <YOUR KEY> --max-num-seqs 8 -tp 2",
           "Here's how:\n```sh\nvllm serve org/m --max-num-seqs 8 -tp 2\n```\nThat's all.",
       }) {
    EXPECT_EQ(Given(Served(command)), kUsual) << command;
  }
}

TEST(ServeTest, AScriptsVariablesAndConditionsAreFollowed) {
  for (const char* script : {
           "export M=org/m; N=8\nvllm serve \"$M\" --max-num-seqs ${N} -tp ${TP:-2} | tee log",
           "M=org/m vllm serve $M --max-num-seqs $(( (1 + 3) * 2 )) -tp ${A:-${B:-2}} \"$@\"",
           "MORE='--max-num-seqs 8'; MORE+=' -tp 2'; exec vllm serve org/m $MORE ${EXTRA:-}",
           "A=(\n org/m # first\n -tp 2\n)\nA+=(--max-num-seqs 8)\nvllm serve \"${A[@]}\"",
           "if [ -z \"$N\" ]; then N=8; else N=9; fi; vllm serve org/m -tp 2 --max-num-seqs $N",
           "N=8; [[ $N -gt 8 ]] && N=9; [ $N = 8 ] || N=7; vllm serve org/m -tp 2 --max-num-seqs "
           "$N",
           "case ${1:-b} in\n a) N=7;;\n c|b) N=8;;\n *) N=9;;\nesac\nvllm serve org/m -tp 2 "
           "--max-num-seqs $N",
           "N=8\nwhile [ $# -gt 0 ]; do N=$1; shift; done\necho vllm serve x\nvllm serve org/m -tp "
           "2 --max-num-seqs $N",
           "vllm serve org/m -tp 2 --max-num-seqs 8 &\nvllm bench serve --model other",
       }) {
    EXPECT_EQ(Given(Served(script)), kUsual) << script;
  }
}

TEST(ServeTest, WhatTheTextDoesNotDecideIsNamed) {
  EXPECT_THAT(ErrorOf("vllm serve m --port 8000 $EXTRA_ARGS"), HasSubstr("$EXTRA_ARGS"));
  EXPECT_THAT(ErrorOf("vllm serve m --served-model-name a $EXTRA_ARGS"), HasSubstr("$EXTRA_ARGS"));
  EXPECT_THAT(ErrorOf("vllm serve m --port 8000 stray"), HasSubstr("\"stray\""));
  EXPECT_THAT(ErrorOf("N=1; if nvidia-smi; then N=2; fi; vllm serve m -tp $N"), HasSubstr("$N"));
  EXPECT_THAT(ErrorOf("vllm serve m -tp $TP"), HasSubstr("give --tensor-parallel-size"));
  EXPECT_EQ(Given(Served("vllm serve m -tp $TP", Settings().Set("tensor-parallel-size", "2"))),
            "model=m tensor-parallel-size=2");
}

TEST(ServeTest, SwitchesTakeEachOfTheirForms) {
  for (const char* flag : {"--no-enable-prefix-caching", "--disable-prefix-caching",
                           "--enable-prefix-caching=False", "--enable-prefix-caching false"}) {
    EXPECT_EQ(Given(Served(std::string("vllm serve ") + flag)), "enable-prefix-caching=false");
  }
}

TEST(ServeTest, AShortFlagOfTheEnginesWinsOverKvsimsOwnIfItHasANumber) {
  EXPECT_EQ(Given(Served("vllm serve --gpu-memory 0.8 --gpu h100")),
            "gpu-memory-utilization=0.8 gpu=h100");
}

TEST(ServeTest, EveryFlagOfTheRealParsersIsUsedOrListedOrRefusedByName) {
  for (const auto& [kind, program] : {std::pair(ServerKind::kVllm, "vllm serve "),
                                      std::pair(ServerKind::kSglang, "sglang serve ")}) {
    const FlagList& flags = FlagList::Of(kind);
    const std::string plain = Given(Served(program));
    for (const std::string& spelling : flags.Spellings()) {
      const FlagSpec& spec = *flags.Spelled(spelling);
      const std::string command = program + spelling + (spec.is_switch() ? "" : " 2");
      std::string said = ErrorOf(command);
      EXPECT_THAT(said, AllOf(Not(HasSubstr("not a known flag")), Not(HasSubstr("no flag takes"))));
      if (!said.empty()) continue;
      const Settings settings = Served(command);
      EXPECT_TRUE(Given(settings) != plain ||
                  Warnings(settings).find(spelling) != std::string::npos)
          << command;
    }
  }
}

TEST(ServeTest, JsonAndDottedKeysAreTheSame) {
  for (const char* flags : {
           R"(--speculative-config '{"method": "deepseek_mtp", "num_speculative_tokens": 3}')",
           "--speculative_config.method mtp -sc.num_speculative_tokens=3",
           "--spec-method mtp --spec-tokens 3",
       }) {
    EXPECT_EQ(Given(Served(std::string("vllm serve ") + flags)),
              "num-speculative-tokens=3 speculative-method=mtp");
  }
  EXPECT_EQ(Given(Served("vllm serve --hf-overrides.a.b 4k --hf-overrides.c+ x,y")),
            R"(hf-overrides={"a":{"b":4000},"c":["x","y"]})");
}

TEST(ServeTest, TheDraftersNameGivesTheMethod) {
  EXPECT_EQ(
      Given(Served(R"(vllm serve -sc '{"model": "o/EAGLE3-m", "num_speculative_tokens": 2}')")),
      "num-speculative-tokens=2 speculative-method=eagle3");
}

TEST(ServeTest, TheOffloadingConnectorIsTheHostTier) {
  EXPECT_EQ(Given(Served(R"(vllm serve --kv-transfer-config '{"kv_connector": "OffloadingConnector",
      "kv_role": "kv_both", "kv_connector_extra_config": {"cpu_bytes_to_use": 8589934592}}')")),
            "kv-offloading-size=8");
}

TEST(ServeTest, AFlagWinsOverTheEnvironment) {
  EXPECT_EQ(Given(Served("VLLM_ATTENTION_BACKEND=FLASHMLA vllm serve")),
            "attention-backend=FLASHMLA");
  EXPECT_EQ(
      Given(Served("export VLLM_ATTENTION_BACKEND=A\nvllm serve --attention-config.backend B")),
      "attention-backend=B");
}

TEST(ServeTest, EachWayToCaptureNoGraphsIsEagerMode) {
  for (const char* flag : {"--enforce-eager", "-O0", "-cc.cudagraph_mode=NONE"}) {
    EXPECT_EQ(Given(Served(std::string("vllm serve ") + flag)), "enforce-eager=true");
  }
}

TEST(ServeTest, OnlyTheEnginesOwnImageGivesItsRelease) {
  const auto release = [](const std::string& image) {
    return Given(Served("docker run " + image + " --port 80"));
  };
  EXPECT_EQ(release("vllm/vllm-openai:v0.33.1-cu129"), "engine-version=0.33");
  EXPECT_EQ(release("mirror:5000/vllm/vllm-openai:v0.10.0@sha256:ab"), "engine-version=0.10");
  EXPECT_EQ(release("nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.1.0"), "engine-version=0.19");
  EXPECT_THAT(Warnings(Served("docker run own/vllm:7 --port 80")), HasSubstr("--engine-version"));
  EXPECT_EQ(release("vllm/vllm-openai:latest"), "");
  EXPECT_EQ(release("lmcache/vllm-openai:v0.3.9"), "");
  EXPECT_EQ(release("nvcr.io/nvidia/vllm:25.09-py3"), "");
  EXPECT_EQ(Given(Served("pip install vllm==0.33.0 && vllm serve")), "engine-version=0.33");
}

TEST(ServeTest, AnInstallThatMayNotRunPinsTheReleaseAndSaysSo) {
  for (const char* text : {"python -c 'import vllm' || pip install vllm==0.33.0; vllm serve",
                           "pip show vllm || pip install 'vllm[audio]==0.33.0' && vllm serve",
                           "if ! which vllm; then pip install vllm==0.33.0; fi; vllm serve"}) {
    EXPECT_EQ(Given(Served(text)), "engine-version=0.33") << text;
    EXPECT_THAT(Warnings(Served(text)), HasSubstr("an install that may not run")) << text;
  }
}

TEST(ServeTest, AnotherPackagesPinIsNotTheEngines) {
  EXPECT_EQ(Given(Served("pip install vllm==0.33.0 vllm-router==0.1.5; vllm serve")),
            "engine-version=0.33");
}

TEST(ServeTest, TheOldEngineIsTheLastReleaseThatStartedIt) {
  EXPECT_EQ(Given(Served("docker run -e VLLM_USE_V1=0 vllm/vllm-openai:v0.8.5 m")),
            "engine-version=0.7 model=m");
}

TEST(ServeTest, IgnoredFlagsAreListedWithoutTheirValues) {
  EXPECT_THAT(Warnings(Served("HF_TOKEN=hush vllm serve m --port 80 --api-key=hush")),
              AllOf(HasSubstr("--port, --api-key, HF_TOKEN"), Not(HasSubstr("hush"))));
}

TEST(ServeTest, ASecretIsNeverShown) {
  for (const char* text : {
           "vllm serve m --api-key --hush",
           "vllm serve m --api-key -hush",
           "vllm serve m --api-key -qhush",
           "vllm serve m '--api-key hush'",
           "vllm serve m --api-key one --hush",
           "vllm serve m --hf-token one hush",
           "vllm serve --hf-token one hush",
           "vllm serve m --my-password hush",
           "vllm serve m --port 80 sk-hush",
           "vllm serve m --port 80 --hush0A9Z",
           "vllm serve s3://me:hush@bucket/m?signature=hush",
           "vllm serve m --config https://me:hush@host/c.yaml",
           R"(vllm serve m --hf-overrides '{"token": "hush", "a": "https://hush@host/b"}')",
           R"(vllm serve m --kv-transfer-config '{"kv_connector": "X", "key": "hush"}')",
           "login --password hush=\nVLLM_API_KEY=hush vllm serve m --cpu-offload-gb 4",
           "sglang serve --model-path m --admin-api-key --hush",
           "command: [vllm, serve, m, --api-key, --hush]\nenvironment: [HF_TOKEN=hush]",
           "command: vllm serve m\nkey: *hush",
           "non-default args: {'model': 'm', 'api_key': ['hush'], 'my_key': 'hush'}",
       }) {
    EXPECT_THAT(ErrorOf(text), Not(HasSubstr("hush")));
    if (!ErrorOf(text, GoingOn()).empty()) continue;
    const Settings settings = Served(text, GoingOn());
    EXPECT_THAT(Given(settings) + Warnings(settings), Not(HasSubstr("hush"))) << text;
  }
}

TEST(ServeTest, WhatIsNotModelledIsRefusedByNameUnlessTheUserSaysToGoOn) {
  const char* const cases[][2] = {
      {R"(--speculative-config '{"method": "suffix"}')", "--speculative-config.method (suffix"},
      {R"(--kv-transfer-config '{"kv_connector": "LMCacheConnectorV1"}')", "LMCacheConnectorV1"},
      {"--enable-lora --fully-sharded-loras", "--fully-sharded-loras (LoRA slots of another"},
      {"--cpu-offload-gb 4", "--cpu-offload-gb (weights in host memory)"},
      {"--max-num-seks 8", "did you mean --max-num-seqs?"},
      {"--max-num 8", "--max-num (not a known flag"},
      {"--config absent.yaml", "cannot read absent.yaml"},
  };
  for (const auto& row : cases) {
    const std::string command = std::string("vllm serve m ") + row[0];
    EXPECT_THAT(ErrorOf(command), HasSubstr(row[1]));
    EXPECT_THAT(Warnings(Served(command, GoingOn())), HasSubstr(row[1]));
  }
}

TEST(ServeTest, FlagsWinAndAUniformModelReplacesTheServedOne) {
  EXPECT_EQ(Given(Served("vllm serve m --max-num-seqs 8",
                         Settings().Set("max-num-seqs", "4").Set("layers", "2"))),
            "layers=2 max-num-seqs=4");
}

TEST(ServeTest, SglangsFlagsKeepTheirMeaning) {
  EXPECT_EQ(Given(Served("python -m sglang.launch_server --model-path m --page-size 16 --port 1 "
                         "--disable-radix-cache --chunked-prefill-size -1 --schedule-policy lpm "
                         "--tensor-parallel 4 --context-len 8192 --disable-overlap-schedule")),
            "async-scheduling=false block-size=16 enable-chunked-prefill=false "
            "enable-prefix-caching=false engine=sglang max-model-len=8192 model=m "
            "scheduling-policy=lpm tensor-parallel-size=4");
}

TEST(ServeTest, SglangsAttentionRanksShareItsGpusAndItsLimits) {
  const std::string flags =
      "sglang serve --tp 8 --dp 4 --chunked-prefill-size 8192 --max-running-requests 64";
  EXPECT_EQ(Given(Served(flags + " --enable-dp-attention")),
            "data-parallel-size=4 engine=sglang max-num-batched-tokens=2048 max-num-seqs=16 "
            "tensor-parallel-size=2");
  EXPECT_EQ(Given(Served(flags)),
            "engine=sglang max-num-batched-tokens=8192 max-num-seqs=64 replicas=4 "
            "tensor-parallel-size=8");
}

TEST(ServeTest, SglangsEagleWithNoDrafterIsTheModelsOwnModule) {
  const std::string flags =
      "sglang serve --speculative-algorithm EAGLE --speculative-num-steps 2 "
      "--speculative-num-draft-tokens 3 --speculative-eagle-topk ";
  EXPECT_EQ(Given(Served(flags + "1")),
            "engine=sglang num-speculative-tokens=2 speculative-method=mtp");
}

TEST(ServeTest, SglangsTreeHasADepthBesidesTheDraftsThatItVerifies) {
  const std::string tree =
      "num-speculative-tokens=7 speculative-eagle-topk=4 speculative-method=eagle3 "
      "speculative-num-steps=5";
  const std::string flags = "sglang serve --speculative-algorithm EAGLE3 ";
  EXPECT_EQ(Given(Served(flags + "--speculative-num-steps 5 --speculative-eagle-topk 4 "
                                 "--speculative-num-draft-tokens 8")),
            "engine=sglang " + tree);
  EXPECT_EQ(Given(Served(flags + "--model Llama-3.1-8B")),
            "engine=sglang model=Llama-3.1-8B " + tree);
}

TEST(ServeTest, BothEnginesLoraFlagsGiveTheSlots) {
  EXPECT_EQ(Given(Served("vllm serve --enable-lora --max-loras 4 --max-lora-rank 64 "
                         "--lora-modules a=/a b=/b")),
            "enable-lora=true max-lora-rank=64 max-loras=4");
  EXPECT_EQ(Given(Served("sglang serve --lora-paths a=/a b=/b --max-loras-per-batch 4 "
                         "--lora-target-modules all")),
            "enable-lora=true engine=sglang max-loras=4");
}

TEST(ServeTest, BrokenTextIsAnError) {
  std::string doubling = "A=xxxxxxxx;";
  for (int i = 0; i < 64; ++i) doubling += "A=$A$A;";
  for (const std::string& command : std::vector<std::string>{
           "", "ls -l", "vllm serve 'm", "vllm serve m -tp", "@absent", "vllm serve m -=x",
           doubling, "vllm serve m --hf-overrides '{\"a\":" + std::string(9999, '[') + "'"}) {
    EXPECT_NE(ErrorOf(command), "") << command;
  }
}

}  // namespace
}  // namespace kvsim::internal
