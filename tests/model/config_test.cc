#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "model/caches.h"
#include "model/model_files.h"

namespace kvsim::internal {
namespace {

// 8 layers of 8 heads, 25 wide: 100 bytes a token for each KV head. `keys` add to or replace those.
std::string ConfigWith(const std::string& keys) {
  Json config = {{"model_type", "unheard_of"},
                 {"num_hidden_layers", 8},
                 {"num_attention_heads", 8},
                 {"hidden_size", 200}};
  config.update(Json::parse("{" + keys + "}"));
  return config.dump(1);
}

struct SizedConfig {
  const char* rule;
  const char* keys;
  Bytes bytes;  // of 1,000 tokens
};

constexpr SizedConfig kSizedConfigs[] = {
    {"heads default to MHA", "", 6'400'000},
    {"GQA", R"("num_key_value_heads": 2)", 1'600'000},
    {"MQA", R"("multi_query": true)", 800'000},
    {"a stated width wins over the quotient", R"("head_dim": 50)", 12'800'000},
    {"V may be narrower", R"("v_head_dim": 5)", 3'840'000},
    {"Falcon has one KV head by default", R"("model_type": "falcon", "num_kv_heads": 4)", 800'000},
    {"new Falcon has those it states",
     R"("model_type": "falcon", "num_kv_heads": 4, "new_decoder_architecture": true)", 3'200'000},
    {"ChatGLM's multi-query is grouped",
     R"("multi_query_attention": true, "multi_query_group_num": 2)", 1'600'000},
    {"DBRX nests its KV heads", R"("attn_config": {"kv_n_heads": 2, "clip_qkv": 8})", 1'600'000},
    {"a bare window is in every layer", R"("sliding_window": 100)", 640'000},
    {"a window can be switched off", R"("sliding_window": 100, "use_sliding_window": false)",
     6'400'000},
    {"null hides a family's window", R"("model_type": "mistral", "sliding_window": null)",
     6'400'000},
    {"Qwen slides from max_window_layers up",
     R"("sliding_window": 100, "use_sliding_window": true, "max_window_layers": 6)", 4'960'000},
    {"every Nth layer is full", R"("sliding_window": 100, "sliding_window_pattern": 4)", 2'080'000},
    {"Gemma 2 alternates", R"("model_type": "gemma2", "head_dim": 25, "sliding_window": 100)",
     1'760'000},
    {"a list wins over a pattern",
     R"("num_hidden_layers": 2, "sliding_window": 100, "sliding_window_pattern": 9, "layer_types": ["sliding_attention", "full_attention"])",
     880'000},
    {"Gemma 4's last layer is full, whatever the list says",
     R"("model_type": "gemma4_text", "num_hidden_layers": 2, "num_key_value_heads": 8, "head_dim": 25, "global_head_dim": 25, "sliding_window": 100, "layer_types": ["sliding_attention", "sliding_attention"])",
     880'000},
    {"Llama 4 chunks three layers in four",
     R"("model_type": "llama4_text", "head_dim": 25, "attention_chunk_size": 300)", 2'080'000},
    {"MiMo's sliding layers have twice the KV heads, unless it says",
     R"("model_type": "mimo_v2_flash", "num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 25, "v_head_dim": 25, "sliding_window": 100, "hybrid_layer_pattern": [0, 1])",
     240'000},
    {"MiMo's window is its sliding_window_size",
     R"("model_type": "mimo_v2_flash", "num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 25, "v_head_dim": 25, "sliding_window": 300, "sliding_window_size": 100, "hybrid_layer_pattern": [0, 1])",
     240'000},
    {"a class gives the keys that a config leaves out", R"("model_type": "glm4")", 8 * 2 * 512'000},
    {"a looped core has a cache for each pass",
     R"("n_recurrent_loops": 3, "n_input_layers": 1, "n_output_layers": 5)", 12 * 800'000},
    {"unless the passes share it",
     R"("n_recurrent_loops": 3, "recurrent_kv_cache_mode": "last_loop")", 6'400'000},
    {"each sliding layer may have a window of its own",
     R"("num_hidden_layers": 2, "sliding_window": 9, "sliding_windows": [100, 200])", 240'000},
    {"Rnj-1's chunks are windows",
     R"("architectures": ["Rnj1ForCausalLM"], "num_hidden_layers": 1, "sliding_window": 100, "layer_types": ["chunked_attention"])",
     80'000},
    {"Nanbeige stores each loop", R"("model_type": "nanbeige", "num_loops": 2)", 12'800'000},
    {"HRM runs its lower stack L times for each of the upper one's H",
     R"("model_type": "hrm_text", "head_dim": 25, "H_cycles": 2, "L_cycles": 3)",
     8 * (2 * 3 + 2) * 800'000},
    {"Flint slides only where a list says",
     R"("model_type": "flint", "head_dim": 25, "num_key_value_heads": 8)", 6'400'000},
    {"Pangu repeats its list of windows",
     R"("architectures": ["PanguEmbeddedForCausalLM"], "interleaved_sliding_window": [100, 200, 300, null])",
     2 * 800 * (100 + 200 + 300 + 1000)},
    {"Pangu's heads with sinks have widths of their own",
     R"("param_sink_number": 128, "qk_nope_dim": 20, "qk_rope_dim": 10, "v_channels": 20)",
     6'400'000},
    {"Domyn's windows leave out the query",
     R"("architectures": ["DomynEdgeForCausalLM"], "window_sizes": [[99, 0], [-1, -1]])",
     4 * 800 * (100 + 1000)},
    {"dots3's windows have latent rows of their own",
     R"("model_type": "dots3_note", "num_hidden_layers": 2, "layer_types": ["full_attention", "sliding_attention"], "kv_lora_rank": 40, "qk_rope_head_dim": 10, "index_head_dim": 50, "swa_kv_lora_rank": 90, "swa_qk_rope_head_dim": 10, "sliding_window_size": 100)",
     1000 * (100 + 50) + 100 * 200},
    {"a layer may index the rows of an earlier one",
     R"("num_hidden_layers": 3, "kv_lora_rank": 40, "qk_rope_head_dim": 10, "index_head_dim": 50, "kv_source_layers": [0, 0, 0], "indexer_types": ["full", "full", "shared"])",
     1000 * (100 + 50 + 50)},
    {"a gated delta product convolves several keys and values, and has a 32-bit state",
     R"("model_type": "nemotron4_text", "num_hidden_layers": 2, "layer_types": ["shortcut_moe_gdp", "shortcut_moe_attn"], "gdp_num_householder": 2, "gdp_num_groups": 1, "gdp_num_heads": 1, "gdp_key_head_dim": 10, "gdp_head_dim": 5, "gdp_conv_kernel": 2)",
     800'000 + 2 * (3 * 10 + 2 * 5) + 4 * 50},
    {"Nemotron 4's index has 16 bits",
     R"("model_type": "nemotron4_text", "num_hidden_layers": 1, "layer_types": ["full_attention"], "index_topk": 9, "index_head_dim": 16)",
     800'000 + 32'000},
    {"or 4 if the indexer's weights are quantised",
     R"("model_type": "nemotron4_text", "num_hidden_layers": 1, "layer_types": ["full_attention"], "index_topk": 9, "index_head_dim": 16, "quantization_config": {"quant_algo": "NVFP4"})",
     800'000 + 8'000},
    {"which a list of exceptions can rule out",
     R"("model_type": "nemotron4_text", "num_hidden_layers": 1, "layer_types": ["full_attention"], "index_topk": 9, "index_head_dim": 16, "quantization_config": {"quant_algo": "NVFP4", "ignore": ["*.indexer.*"]})",
     800'000 + 32'000},
    {"a causal audio encoder keeps a window of frames, four to a token",
     R"("architectures": ["VoxtralRealtimeGeneration"], "audio_config": {"num_hidden_layers": 2, "num_attention_heads": 1, "head_dim": 25, "sliding_window": 36})",
     6'400'000 + 2 * (9 + 1) * 4 * 100},
    {"a wrapper may have defaults of its own for its text model",
     R"("model_type": "glmasr", "text_config": {"model_type": "llama", "num_hidden_layers": 1})",
     4 * 512'000},
    {"remote code may read a wrapper's keys at the top",
     R"("model_type": "qwen3_vl", "head_dim": 25, "num_key_value_heads": 8, "auto_map": {})",
     6'400'000},
    {"a known class's labels are harmless", R"("model_type": "llama", "block_type": "parallel")",
     6'400'000},
    {"shared layers store nothing", R"("num_kv_shared_layers": 6)", 1'600'000},
    {"a looped model stores every pass", R"("total_ut_steps": 2)", 12'800'000},
    {"one layer may have its own sizes", R"("per_layer_config": {"07": {"head_dim": 50}})",
     7'200'000},
    {"MLA is one row", R"("kv_lora_rank": 40, "qk_rope_head_dim": 10, "num_key_value_heads": 8)",
     800'000},
    {"DeepSeek's rank has a default", R"("model_type": "deepseek_v2")", 9'216'000},
    {"an index adds one key, of 8 bits",
     R"("kv_lora_rank": 40, "qk_rope_head_dim": 10, "index_head_dim": 50, "index_n_heads": 9)",
     1'200'000},
    {"compressed layers keep a window too, and their compressors' buffers",
     R"("num_hidden_layers": 2, "num_key_value_heads": 1, "head_dim": 40, "sliding_window": 10, "compress_ratios": [0, 4], "index_head_dim": 20)",
     2 * 10 * 40 + 10'000 + 5'000 + 8 * (640 + 320)},
    {"a layer may reuse the index of an earlier one",
     R"("kv_lora_rank": 40, "qk_rope_head_dim": 10, "index_head_dim": 50, "index_topk_freq": 4, "index_skip_topk_offset": 1)",
     800'000 + 2 * 50'000},
    {"a gated delta net",
     R"("full_attention_interval": 8, "linear_num_key_heads": 1, "linear_key_head_dim": 10, "linear_num_value_heads": 2, "linear_value_head_dim": 10, "linear_conv_kernel_dim": 4, "mamba_ssm_dtype": "float32")",
     800'000 + 7 * (240 + 800)},
    {"Mamba-2 convolves B and C",
     R"("attn_layer_indices": [0], "mamba_expand": 2, "mamba_n_heads": 4, "mamba_n_groups": 1, "mamba_d_state": 10, "mamba_d_conv": 2)",
     800'000 + 7 * (840 + 8'000)},
    {"Falcon-H1 has both in each layer",
     R"("model_type": "falcon_h1", "mamba_d_ssm": 400, "mamba_n_heads": 4, "mamba_n_groups": 1, "mamba_d_state": 10, "mamba_d_conv": 2)",
     6'400'000 + 8 * (840 + 8'000)},
    {"a wrapper's own sizes are not the text model's",
     R"("text_config": {"model_type": "llama", "num_hidden_layers": 1})", 16'384'000},
    {"Granite writes Mamba's keys with no such layer",
     R"("model_type": "granitemoehybrid", "num_hidden_layers": 1, "layer_types": ["attention"], "mamba_d_state": 16)",
     800'000},
    {"draft layers cost nothing", R"("num_nextn_predict_layers": 3)", 6'400'000},
    {"quantised weights leave the cache alone", R"("quantization_config": {"quant_method": "fp8"})",
     6'400'000},
    {"a checkpoint may name its cache's format",
     R"("quantization_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8, "type": "float"}})",
     3'200'000},
    {"but not without a method that vLLM knows",
     R"("quantization_config": {"kv_cache_scheme": "FP8"})", 6'400'000},
    {"nor do ModelOpt's dynamic scales",
     R"("quantization_config": {"quant_method": "modelopt", "kv_cache_scheme": {"num_bits": 8, "type": "float", "dynamic": true}})",
     6'400'000},
    {"MLA takes no format from compressed-tensors",
     R"("kv_lora_rank": 40, "qk_rope_head_dim": 10, "quantization_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8, "type": "float"}})",
     800'000},
    {"nor does LFM2's attention",
     R"("model_type": "lfm2", "quantization_config": {"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8, "type": "float"}})",
     6'400'000},
    {"DeepSeek's MLA has no window",
     R"("architectures": ["DeepseekV3ForCausalLM"], "model_type": "deepseek_v3", "sliding_window": 100)",
     9'216'000},
    {"Qwen3 slides in all layers or in none",
     R"("architectures": ["Qwen3ForCausalLM"], "sliding_window": 100, "use_sliding_window": true, "max_window_layers": 6)",
     6'400'000},
    {"Granite's MoE divides the width",
     R"("architectures": ["GraniteMoeForCausalLM"], "head_dim": 50)", 6'400'000},
    {"other keys do not matter",
     R"("attention_dropout": 0.1, "frobnicate": 3, "use_cache": true, "kv_magic": null)",
     6'400'000},
};

TEST(ConfigTest, FollowsEachRule) {
  for (const auto& [rule, keys, bytes] : kSizedConfigs) {
    SCOPED_TRACE(rule);
    const Layout layout = LayoutFromText(ConfigWith(keys));
    EXPECT_EQ(PageLayout(layout).LogicalBytes(1000), bytes);
    EXPECT_EQ(LayoutFromText(LayoutToJson(layout).dump()), layout);
  }
}

TEST(ConfigTest, RefusesWhatItCannotBeSureOfByKey) {
  for (const auto& [keys, key] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("kv_compression_ratio": 0.5)", "kv_compression_ratio"},
           {R"("use_cla": true, "cla_share_factor": 2)", "use_cla"},
           {R"("attention_types": ["local"])", "attention_types"},
           {R"("mamba_d_state": 16)", "mamba_d_state"},
           {R"("attention_chunk_size": 128)", "attention_chunk_size"},
           {R"("qk_nope_head_dim": 128)", "qk_nope_head_dim"},
           {R"("index_head_dim": 128)", "index_head_dim"},
           {R"("attn_config": {"sliding_window_size": 64})", "sliding_window_size"},
           {R"("num_hidden_layers": 1, "layer_types": ["psychic_attention"])", "layer_types"},
           {R"("num_hidden_layers": 1, "layer_types": ["linear_attention"])", "layer_types"},
           {R"("sliding_window": 64, "cache_implementation": "hybrid")", "cache_implementation"},
           {R"("block_type": "parallel")", "block_type"},
           {R"("model_type": "llama", "architectures": ["NovelForCausalLM"], "num_sinks": 4)",
            "num_sinks"},
           {R"("model_type": "llama", "kv_share_every": 2)", "kv_share_every"},
           {R"("model_type": "llama", "swa_pattern": [0, 1])", "swa_pattern"},
           {R"("model_type": "mistral", "interleaved_sliding_window": 9)",
            "interleaved_sliding_window"},
           {R"("model_type": "llama", "sliding_window": 9, "use_sliding_window": false)",
            "use_sliding_window"},
           {R"("architectures": ["LlamaBidirectionalModel"])", "model_type"},
           {R"("model_type": "glm4v")", "text_config"},
           {R"("novel_config": {"index_head_dim": 64})", "novel_config"},
           {R"("kv_lora_rank": 40, "qk_rope_head_dim": 8, "dsa_config": {"layers": [1]})",
            "dsa_config"},
           {R"("model_type": "nemotron4_text")", "layer_types"},
           {R"("model_type": "lfm3")", "layer_types"},
           {R"("model_type": "step3p7")", "text_config"},
           {R"("kv_source_layers": [0, 0, 0, 0, 0, 0, 0, 0])", "kv_source_layers"},
           {R"("model_type": "deepseek_v4")", "compress_ratios"},
           {R"("model_type": "cwm")", "layer_types"},
           {R"("model_type": "bert")", "model_type"},
           {R"("is_encoder_decoder": true)", "is_encoder_decoder"},
           {R"("text_config": {"n_layer": 1, "n_head": 2, "n_embd": 8})", "num_key_value_heads"},
       }) {
    const std::string config = ConfigWith(keys);
    EXPECT_THAT([&] { LayoutFromText(config); },
                testing::AllOf(ThrowsErrorWith(std::string(": ") + key + " "),
                               ThrowsErrorWith("layout file")))
        << keys;
  }
}

TEST(ConfigTest, AKnownClassNamesTheSpareKeysThatItPassesOver) {
  const Layout layout = LayoutFromText(ConfigWith(
      R"("model_type": "mistral", "architectures": ["MistralForCausalLM"], "num_sinks": 4, "swa_pattern": [1], "block_type": "x")"));
  EXPECT_THAT(layout.notes, testing::ElementsAre(testing::EndsWith(": num_sinks, swa_pattern")));
}

TEST(ConfigTest, MambasClassDoesNotReadTheSpellingsOfItsTrainingCode) {
  EXPECT_EQ(
      LayoutFromText(R"({"model_type": "mamba", "n_layer": 64, "d_model": 2560})"),
      LayoutFromText(R"({"model_type": "mamba", "num_hidden_layers": 32, "hidden_size": 768})"));
}

TEST(ConfigTest, AKeyAtTheTopMakesQwenASlotModel) {
  const auto traits = [](const std::string& keys) {
    return LayoutFromText(
               R"({"architectures": ["Qwen3_5ForConditionalGeneration"], "text_config": {"model_type": "qwen3_5_text"})" +
               keys + "}")
        .traits;
  };
  EXPECT_FALSE(traits("").whole_prompts);
  EXPECT_TRUE(traits(R"(, "modeling_overrides": {})").whole_prompts);
  EXPECT_EQ(traits(R"(, "modeling_overrides": {})").default_model_len, 16384);
}

TEST(ConfigTest, TheEndOfAClassNameTellsAPoolingModel) {
  const auto pools = [](const std::string& name) {
    return LayoutFromText(ConfigWith(R"("architectures": [")" + name + "\"]")).traits.is_pooling;
  };
  EXPECT_TRUE(pools("MistralModel"));
  EXPECT_TRUE(pools("Gemma2ForSequenceClassification"));
  EXPECT_FALSE(pools("GPT2LMHeadModel"));
  EXPECT_FALSE(pools("MistralForCausalLM"));
}

TEST(ConfigTest, AnErrorNamesTheLine) {
  EXPECT_THAT([] { LayoutFromText(ConfigWith(R"("head_dim": -3)")); },
              ThrowsErrorWith("model.json:6: head_dim must be a whole number"));
}

TEST(ConfigTest, TakesPythonsInfinity) {
  EXPECT_EQ(LayoutFromText(R"({"model_type": "llama", "limits": [-Infinity, Infinity, NaN]})")
                .layers.size(),
            32);
}

TEST(ConfigTest, OnlySomeRopeScalingExtendsTheLimit) {
  const auto limit = [](const std::string& type) {
    return LayoutFromText(
               ConfigWith(
                   R"("max_position_embeddings": 100, "rope_scaling": {"factor": 4, "type": ")" +
                   type + "\"}"))
        .max_model_len;
  };
  EXPECT_EQ(limit("linear"), 400);
  EXPECT_EQ(limit("default"), 400);
  EXPECT_EQ(limit("yarn"), 100);
}

// Each layer has 4 x 200 x 200 of attention and 3 x 200 x 100 of MLP; each table is 1,000 x 200.
constexpr const char* kWeighed = R"("vocab_size": 1000, "intermediate_size": 100)";

Weights WeightsWith(const std::string& keys) {
  return LayoutFromText(ConfigWith(kWeighed + keys)).weights.value_or(Weights{});
}

TEST(WeightsTest, CountsMatricesAndTables) {
  EXPECT_EQ(WeightsWith("").bytes, 2 * (8 * 220'000 + 400'000));
  EXPECT_EQ(WeightsWith(R"(, "tie_word_embeddings": true)").bytes, 2 * (8 * 220'000 + 200'000));
}

TEST(WeightsTest, QuantisationSparesTheTables) {
  EXPECT_EQ(WeightsWith(R"(, "quantization_config": {"quant_method": "fp8"})").bytes,
            8 * 220'000 + 2 * 400'000);
  EXPECT_EQ(WeightsWith(R"(, "quantization_config": {"quant_method": "awq", "bits": 4})").bytes,
            4 * 220'000 + 2 * 400'000);
}

TEST(WeightsTest, EachListedModuleHasItsOwnFormat) {
  // Only the first expert of a layer is read.
  const Weights weights = WeightsWith(R"(, "num_local_experts": 10, "num_experts_per_tok": 2,
      "quantization_config": {"quant_algo": "MIXED_PRECISION", "quantized_layers": {
        "layers.0.self_attn.q_proj": {"quant_algo": "FP8"},
        "layers.1.mlp.experts.0.w1": {"quant_algo": "NVFP4"},
        "layers.1.mlp.experts.1.w1": {"quant_algo": "unheard of"}}})");
  EXPECT_EQ(weights.expert_bytes, 7 * 2 * 600'000 + 600'000 * 9 / 16);
  EXPECT_EQ(weights.bytes - weights.expert_bytes, 15 * 160'000 + 2 * (8 * 2'000 + 400'000));
  EXPECT_EQ(weights.activation_bits, 4);
}

TEST(WeightsTest, EachGroupOfTargetsHasItsOwnFormat) {
  EXPECT_EQ(WeightsWith(R"(, "quantization_config": {"config_groups": {
      "a": {"targets": ["re:.*mlp.*"], "weights": {"num_bits": 4}},
      "b": {"targets": ["Linear"], "weights": {"num_bits": 8}}}})")
                .bytes,
            8 * (160'000 + 30'000) + 2 * 400'000);
}

TEST(WeightsTest, ExpertsOfFourBitsAreNotNarrowedAgain) {
  const Bytes base = LoadLayout("deepseek-v4-flash").weights.value_or(Weights{}).expert_bytes;
  EXPECT_EQ(LoadLayout("deepseek-v4-flash-nvfp4").weights.value_or(Weights{}).expert_bytes,
            base / 17 * 18);
}

TEST(WeightsTest, AnUnknownFormatGivesNoEstimate) {
  EXPECT_EQ(WeightsWith(R"(, "quantization_config": {"quant_method": "new"})").bytes, 0);
}

TEST(WeightsTest, ATokenUsesOnlyItsExperts) {
  const Weights weights = WeightsWith(R"(, "num_local_experts": 10, "num_experts_per_tok": 2)");
  EXPECT_EQ(weights.expert_bytes, 2 * 8 * 10 * 60'000);
  EXPECT_EQ(weights.active_parameters, 8 * (160'000 + 2'000 + 2 * 60'000));
}

TEST(WeightsTest, ExpertsUnderAnUnknownNameGiveNoEstimate) {
  EXPECT_FALSE(
      LayoutFromText(ConfigWith(kWeighed + std::string(R"(, "total_experts": 10)"))).weights);
}

TEST(WeightsTest, ASafetensorsIndexWinsOverTheEstimate) {
  const ScratchFolder folder;
  folder.Write("config.json", ConfigWith(kWeighed));
  folder.Write(
      "model.safetensors.index.json",
      R"({"weight_map": {"total_size": "a"}, "metadata": {"other": 1, "total_size": 4400000}})");
  const Weights weights = LoadLayout(folder.path()).weights.value_or(Weights{});
  EXPECT_EQ(weights.bytes, 4'400'000);
  EXPECT_FALSE(weights.estimated);
}

TEST(WeightsTest, Float32IsLoadedAtSixteenBits) {
  const ScratchFolder folder;
  folder.Write("config.json", ConfigWith(kWeighed + std::string(R"(, "torch_dtype": "float32")")));
  folder.Write("model.safetensors.index.json", R"({"metadata": {"total_size": 8800000}})");
  EXPECT_EQ(LoadLayout(folder.path()).weights.value_or(Weights{}).bytes, 4'400'000);
}

TEST(ConfigTest, ReadsTheCacheFormatFromAFileBesideIt) {
  const ScratchFolder folder;
  folder.Write("config.json", ConfigWith(""));
  folder.Write("hf_quant_config.json",
               R"({"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8"}})");
  EXPECT_EQ(LoadLayout(folder.path()).kv_cache_dtype, "fp8");
}

TEST(ConfigTest, SizesEveryPublicConfig) {
  std::ifstream table(SharedPath("models/expected.csv"));
  if (!table) GTEST_SKIP() << "no public data";
  std::string line;
  std::getline(table, line);
  int count = 0;
  for (; std::getline(table, line); ++count) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    Layout layout = LoadLayout(SharedPath("models/" + cells[0]));
    const Paging paging = PageLayout(layout, {.kv_cache_dtype = "bfloat16"});
    // The table has no work buffers, and all index keys at 16 bits.
    const bool is_as_vllm_keeps_it = !AnyCache(layout, [](const LayerCache& cache) {
      return cache.is_buffer() || (cache.is_latent() && cache.index_dim > 0);
    });
    if (is_as_vllm_keeps_it) {
      EXPECT_EQ(paging.LogicalBytes(32768), std::stoll(cells[10])) << cells[0];
    }
    EXPECT_EQ(LayoutFromText(LayoutToJson(layout).dump()), layout) << cells[0];
  }
  EXPECT_GE(count, 59);
}

}  // namespace
}  // namespace kvsim::internal
