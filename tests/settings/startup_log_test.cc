#include <gmock/gmock.h>

#include "settings/served.h"

namespace kvsim::internal {
namespace {

using testing::HasSubstr;

TEST(StartupLogTest, VllmsLogGivesItsFlagsItsReleaseAndItsSmallestPool) {
  EXPECT_EQ(Given(Served(R"(
llm-1 | (APIServer pid=1) INFO [utils.py:9] non-default args: {'model_tag': 'org/m', 'port': 80, 'tensor_parallel_size': 2, 'speculative_config': {'method': 'mtp', 'num_speculative_tokens': 2}, 'compilation_config': {'mode': <Mode.ALL: (2, 0)>}}
(EngineCore pid=2) INFO Initializing a V1 LLM engine (v0.33.1) with config: model='org/m', dtype=torch.bfloat16, max_seq_len=4096, enable_prefix_caching=True, compilation_config={'le
(Worker_TP0) INFO Available KV cache memory: 2.50 GiB
(Worker_TP1) INFO Available KV cache memory: 2.00 GiB
(EngineCore pid=2) INFO GPU KV cache size: 32,768 tokens
)")),
            "enable-prefix-caching=true engine-version=0.33 kv-cache-memory-bytes=2147483648 "
            "logged-kv-tokens=32768 max-model-len=4096 model=org/m num-speculative-tokens=2 "
            "speculative-method=mtp tensor-parallel-size=2");
}

TEST(StartupLogTest, TheExtensibleCacheIsTakenAtItsLastSize) {
  EXPECT_EQ(Given(Served(
                "non-default\u00A0args: {}\nAvailable KV cache memory: 3.00 GiB\n"
                "GPU KV cache size: 3,000 tokens, Maximum concurrency\n"
                "Extended KV cache to 32 blocks (1.00 GiB).\nGPU KV cache size: 1,000 tokens\n")),
            "kv-cache-memory-bytes=1073741824 logged-kv-tokens=1000");
}

TEST(StartupLogTest, AnOldLogListsEveryFlagAndCountsBlocks) {
  EXPECT_EQ(
      Given(Served(
          "\x1B[1mINFO\x1B[0m vLLM API server version 0.6.3\r\n"
          "args: Namespace(model='org/m', block_size=16, fully_sharded_loras=False, "
          "num_scheduler_steps=1, since_removed=7)\r\n# GPU blocks: 1952, # CPU blocks: 9\r\n")),
      "block-size=16 engine-version=0.6 model=org/m num-gpu-blocks-override=1952");
}

TEST(StartupLogTest, SglangsLogHasItsChunkForOneRankAlready) {
  EXPECT_EQ(Given(Served(R"(
[t] server_args=ServerArgs(model_path='org/m', tp_size=4, dp_size=4, enable_dp_attention=True, chunked_prefill_size=2048, cpu_offload_gb=0, random_seed=5)
[t DP0] max_total_num_tokens=900, chunked_prefill_size=2048, max_running_requests=8, context_len=512
[t DP1] max_total_num_tokens=800, chunked_prefill_size=2048, max_running_requests=8, context_len=512
)")),
            "data-parallel-size=4 engine=sglang logged-kv-tokens=800 max-model-len=512 "
            "max-num-batched-tokens=2048 max-num-seqs=8 model=org/m tensor-parallel-size=1");
}

TEST(StartupLogTest, TheDefaultsOfAConfigThatIsPrintedWholeAskForNothing) {
  const auto logged = [](const std::string& backend, const std::string& fp4) {
    return Given(Served(
        "non-default args: {'attention_config': AttentionConfig(backend=" + backend +
        ", backend_per_kind={}, use_fp4_indexer_cache=" + fp4 + ", indexer_kv_dtype='bf16')}"));
  };
  EXPECT_EQ(logged("None", "True"), "indexer-kv-dtype=mxfp4");
  EXPECT_EQ(logged("<AttentionBackendEnum.FLASHINFER: 'vllm.v1.Backend'>", "False"),
            "attention-backend=FLASHINFER");
}

TEST(StartupLogTest, WhatIsNotModelledIsRefusedInALogToo) {
  EXPECT_THAT(ErrorOf("non-default args: {'cpu_offload_gb': 4}"), HasSubstr("host memory"));
  EXPECT_THAT(ErrorOf("server_args={'cpu_offload_gb': 4}"), HasSubstr("host memory"));
}

TEST(StartupLogTest, TheLastOfSeveralStartsKeepsTheRelease) {
  const std::string start = "vLLM API server version 0.33.0\nnon-default args: ";
  EXPECT_EQ(Given(Served(start + "{'model': 'a'}\n" + start + "{'model': 'b'}")),
            "engine-version=0.33 model=b");
}

TEST(StartupLogTest, TheCommaThatAnOldReleaseLeavesOutDoesNotMatter) {
  EXPECT_EQ(Given(Served("engine (v0.6.4) with config: model='m', chunked_prefill_enabled=False "
                         "multi_step_stream_outputs=True, enable_prefix_caching=True")),
            "enable-chunked-prefill=false enable-prefix-caching=true model=m");
}

TEST(StartupLogTest, ALogThatIsCutShortSaysSo) {
  EXPECT_THAT(ErrorOf("non-default args: {'model': 'm', 'max_model_"), HasSubstr("cut short"));
  EXPECT_THAT(Warnings(Served("non-default args: {'model': 'm'}")), HasSubstr("before the size"));
}

}  // namespace
}  // namespace kvsim::internal
