#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "kvsim/error.h"
#include "kvsim/setting_sources.h"

namespace kvsim::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Settings Served(const std::string& command, const Settings& flags = {}) {
  return ResolveSettings({.serve = command, .flags = {.fixed = flags}}).sweep.fixed;
}

// "name=value ...", by name.
std::string Given(const Settings& settings) {
  std::vector<std::string> pairs;
  for (const std::string& name : settings.Given())
    pairs.push_back(name + "=" + settings.ToText(name));
  std::ranges::sort(pairs);
  return absl::StrJoin(pairs, " ");
}

std::string Warnings(const Settings& settings) { return absl::StrJoin(settings.warnings(), "\n"); }

TEST(ServeTest, EveryWayToStartVllmGivesTheSameSettings) {
  for (const char* command : {
           "vllm serve org/m --max-num-seqs 8 -tp 2",
           "$ /opt/bin/vllm serve 'org/m' --max_num_seqs=8 --tensor_parallel_size \"2\"",
           "vllm serve org/m \\\n  --max-num-seqs 8 \\  \r\n  -tp 2  # two GPUs\n",
           "vllm serve org/m \\ --max-num-seqs 8 \\ -tp 2",
           "vllm serve org/m\n  --max-num-seqs 8\n  # --max-num-seqs 9\n  -tp 2",
           "vllm serve --max-num-seqs 8 org/m -tp=2",
           "vllm serve org/m --port 80 \u2013max-num-seqs 8 \u2014tensor-parallel-size 2",
           "CUDA_VISIBLE_DEVICES=0,1 nohup vllm serve org/m -tp 2 --max-num-seqs 8 > log 2>&1 &",
           "export M=org/m; N=8\nvllm serve \"$M\" --max-num-seqs ${N} -tp ${TP:-2} | tee log",
           "python3 -m vllm.entrypoints.openai.api_server --model org/m -tp 2 --max-num-seqs 8",
           R"(docker run --gpus all -p 80:80 vllm/vllm-openai:v1 \
                --model org/m -tp 2 --max-num-seqs 8)",
           R"(docker run --entrypoint sh vllm/vllm-openai \
                -c 'vllm serve org/m -tp 2 --max-num-seqs 8')",
           "vllm serve org/m -tp 2 --max-num-seqs 8 -O3 -cc.mode=3 --seed 7",
           R"(vllm serve org/m -tp 2 --max-num-seqs 8 --hf-overrides '{"rope_scaling": {"a": 4}}')",
           "--model org/m -tp 2 --max-num-seqs 8 --no-enable-lora --served-model-name a b/c",
       }) {
    EXPECT_EQ(Given(Served(command)), "max-num-seqs=8 model=org/m tensor-parallel-size=2")
        << command;
  }
}

TEST(ServeTest, SwitchesTakeTheirNoForm) {
  EXPECT_EQ(Given(Served("vllm serve --no-enable-prefix-caching --async-scheduling")),
            "async-scheduling=true enable-prefix-caching=false");
}

TEST(ServeTest, IgnoredFlagsAreListedWithoutTheirValues) {
  EXPECT_THAT(Warnings(Served("HF_TOKEN=hush vllm serve m --port 80 --api-key=hush")),
              AllOf(HasSubstr("--port, --api-key, HF_TOKEN"), Not(HasSubstr("hush"))));
}

TEST(ServeTest, WhatIsNotModelledIsRefusedByNameUnlessTheUserSaysToGoOn) {
  const char* const cases[][2] = {
      {R"(--speculative-config '{"method": "ngram"}')", "--speculative-config (speculative"},
      {"--speculative_config.method ngram", "--speculative-config (speculative"},
      {R"(--kv-transfer-config '{"kv_connector": "NixlConnector"}')", "--kv-transfer-config"},
      {"--enable-lora", "--enable-lora (LoRA)"},
      {"--max-num-seq 8", "did you mean --max-num-seqs?"},
  };
  for (const auto& row : cases) {
    const std::string command = std::string("vllm serve m ") + row[0];
    EXPECT_THAT([&] { Served(command); }, ThrowsMessage<Error>(HasSubstr(row[1])));
    EXPECT_THAT(Warnings(Served(command, Settings().Set("ignore-unmodelled", "true"))),
                HasSubstr(row[1]));
  }
}

TEST(ServeTest, FlagsWinAndAUniformModelReplacesTheServedOne) {
  EXPECT_EQ(Given(Served("vllm serve m --max-num-seqs 8",
                         Settings().Set("max-num-seqs", "4").Set("layers", "2"))),
            "layers=2 max-num-seqs=4");
}

TEST(ServeTest, SglangsFlagsKeepTheirMeaning) {
  EXPECT_EQ(Given(Served("python -m sglang.launch_server --model-path m --page-size 16 --port 1 "
                         "--max-total-tokens 160 --disable-radix-cache --chunked-prefill-size -1 "
                         "--mem-fraction-static 0.8 --schedule-policy lpm")),
            "block-size=16 enable-chunked-prefill=false enable-prefix-caching=false engine=sglang "
            "gpu-memory-utilization=0.8 model=m num-gpu-blocks-override=11 overhead=0 "
            "scheduling-policy=lpm");
  EXPECT_THROW(Served("sglang serve --model-path m --enable-dp-attention"), Error);
}

TEST(ServeTest, BrokenTextIsAnError) {
  std::string doubling = "A=xxxxxxxx;";
  for (int i = 0; i < 64; ++i) doubling += "A=$A$A;";
  for (const std::string& command : std::vector<std::string>{
           "", "ls -l", "vllm serve 'm", "vllm serve m -tp $TP", "vllm serve m -tp", doubling}) {
    EXPECT_THROW(Served(command), Error) << command;
  }
}

}  // namespace
}  // namespace kvsim::internal
