#include "model/model_files.h"

namespace kvsim::internal {
namespace {

// 4 layers of 2 KV heads, 25 wide: 200 bytes a token in each.
std::string ParamsWith(const std::string& keys) {
  return R"({"dim": 200, "n_layers": 4, "n_heads": 8, "n_kv_heads": 2)" + keys + "}";
}

// Layers 0 and 3 store rows of 100 bytes, and layers 0 and 2 index keys of 50.
constexpr const char* kSparseKeys = R"(, "kv_lora_rank": 40, "qk_rope_head_dim": 10,
    "kv_sharing": {"source_layers_str": "0,0,0,3"},
    "dsa": {"head_dim": 50, "index_sharing": "full,shared", "fp8_kv_cache": true})";

TEST(MistralParamsTest, TheLimitIsVllmsUnlessItIsStated) {
  EXPECT_EQ(LayoutFromText(ParamsWith("")).max_model_len, 128'000);
  EXPECT_EQ(LayoutFromText(ParamsWith(R"(, "max_seq_len": 100)")).max_model_len, 100);
}

TEST(MistralParamsTest, AListOfWindowsRepeats) {
  const Layout layout = LayoutFromText(ParamsWith(R"(, "sliding_window": [null, 100])"));
  EXPECT_EQ(PageLayout(layout).LogicalBytes(1000), 2 * 200 * (1000 + 100));
}

TEST(MistralParamsTest, RowsAndIndexesAreSharedApart) {
  const Layout layout = LayoutFromText(ParamsWith(kSparseKeys));
  EXPECT_EQ(PageLayout(layout, {.kv_cache_dtype = "bfloat16"}).LogicalBytes(1), 2 * 100 + 2 * 50);
  EXPECT_EQ(layout.kv_cache_dtype, "fp8_ds_mla");
}

TEST(MistralParamsTest, ABadListOfSourcesIsRefused) {
  EXPECT_THAT([] { LayoutFromText(ParamsWith(R"(, "kv_sharing": {"source_layers_str": "0,x"})")); },
              ThrowsErrorWith(":1: source_layers_str must be layers' numbers"));
}

TEST(MistralParamsTest, AFolderGivesItWhereVllmHasNoOtherWay) {
  const ScratchFolder folder;
  folder.Write("params.json", ParamsWith(kSparseKeys));
  EXPECT_EQ(LoadLayout(folder.path()).layers.size(), 4);
  folder.Write("config.json", R"({"model_type": "mistral"})");
  EXPECT_EQ(LoadLayout(folder.path()).layers.size(), 32);
  folder.Write("config.json", R"({"model_type": "mistral_large4", "text_config": {}})");
  EXPECT_EQ(LoadLayout(folder.path()).layers.size(), 4);
}

}  // namespace
}  // namespace kvsim::internal
