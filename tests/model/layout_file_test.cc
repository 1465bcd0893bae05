#include <nlohmann/json.hpp>

#include "model/built_in.h"
#include "model/model_files.h"

namespace kvsim::internal {
namespace {

TEST(LayoutFileTest, RepeatsItsList) {
  const Layout layout = LayoutFromText(R"({"repeat": 2, "cache_layers": [
      {"kind": "sliding", "count": 3, "kv_heads": 1, "head_dim": 25, "window": 10},
      {"kind": "none"},
      {"kind": "full", "kv_heads": 1, "head_dim": 50, "v_head_dim": 0, "also": [{"kind": "state", "bytes": 7}]}]})");
  EXPECT_EQ(layout.layers.size(), 10);
  EXPECT_EQ(PageLayout(layout).LogicalBytes(1000), 2 * (3 * 10 * 100 + 1000 * 100 + 7));
}

TEST(LayoutFileTest, AFaultNamesItsLineAndKey) {
  for (const auto& [entry, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"kind": "ful"})", ":3: kind must be full"},
           {R"({"kind": "full", "kv_heads": 1})", ":3: head_dim is missing"},
           {R"({"kind": "full", "kv_heads": 1, "head_dim": 0, "index_dim": 8})",
            ":3: head_dim is 0, and no earlier layer"},
           {R"({"kind": "sliding", "kv_heads": 1, "head_dim": 8, "window": 4, "output_window": 4})",
            ":3: output_window is not for sliding"},
           {R"({"kind": "full", "kv_heads": 1.5, "head_dim": 8})", ":3: kv_heads must be a whole"},
           {R"({"kind": "sliding", "kv_heads": 1, "head_dim": 8})", ":3: window is missing"},
           {R"({"kind": "full", "kv_heads": 1, "head_dim": 8, "window": 4})",
            ":3: window is not for full"},
           {R"({"kind": "state", "bytes": 8, "cuont": 2})", ":3: cuont is not a key"},
           {R"({"kind": "state", "bytes": 8, "count": 4096})", ":3: count takes the model past"},
           {R"({"kind": "state",})", ":3: not valid JSON"},
       }) {
    const std::string text =
        std::string("{\"cache_layers\": [\n{\"kind\": \"none\"},\n") + entry + "]}";
    EXPECT_THAT([&] { LayoutFromText(text); }, ThrowsErrorWith(message));
  }
}

TEST(LayoutFileTest, RefusesALaterVersionAndDeepNesting) {
  EXPECT_THAT([] { LayoutFromText(R"({"version": 2, "cache_layers": []})"); },
              ThrowsErrorWith("upgrade"));
  EXPECT_THAT([] { LayoutFromText(std::string(100'000, '{')); }, ThrowsErrorWith("nest 64 deep"));
}

TEST(BuiltInTest, EachHasItsNameALimitAndWeights) {
  EXPECT_GE(BuiltInModels().size(), 40);
  for (const std::string& name : BuiltInModels()) {
    const Layout layout = LoadLayout(name);
    EXPECT_EQ(layout.name, name);
    EXPECT_TRUE(layout.max_model_len && layout.weights) << name;
  }
}

TEST(BuiltInTest, StandsInForAHubIdThatIsNotCached) {
  EXPECT_EQ(LoadLayout("no-such-org/Meta-Llama-3.1-8B-Instruct").name, "llama-3.1-8b");
  EXPECT_THAT([] { LoadLayout("lama-3.1-8b"); }, ThrowsErrorWith("did you mean llama-3.1-8b"));
}

TEST(BuiltInTest, AFoldersSpellingOfTheNameDoesNotMatter) {
  for (const char* name : {"/m/Qwen2_5_7B_Instruct", "qwen-2.5-7b", "Qwen2.5_7B-Base"}) {
    EXPECT_EQ(LoadLayout(name).name, "qwen2.5-7b");
  }
  EXPECT_EQ(LoadLayout("llama3_8b").name, "llama-3-8b");
}

TEST(BuiltInTest, AQuantisedNameHasSmallerWeights) {
  const auto gigabytes = [](const char* name) {
    return static_cast<double>(LoadLayout(name).weights.value_or(Weights{}).bytes) / 1e9;
  };
  EXPECT_NEAR(gigabytes("/models/Qwen3-32B-FP8/"), 34.3, 0.1);
  EXPECT_NEAR(gigabytes("no-such-org/Qwen2.5-7B-Instruct-AWQ"), 5.6, 0.1);
  EXPECT_EQ(gigabytes("deepseek-r1-fp8"), gigabytes("deepseek-r1"));
  EXPECT_LT(gigabytes("deepseek-r1-nvfp4"), 0.65 * gigabytes("deepseek-r1"));
  EXPECT_EQ(LoadLayout("no-such-org/Qwen3-30B-A3B-Thinking-2507").max_model_len, 262'144);
}

TEST(BuiltInTest, AHintIsNeverOfAnotherSize) {
  for (const char* name :
       {"qwen3-6b", "llama-3.1-80b", "glm-4.7-flash", "deepseek-v4-max", "kimi-k4"}) {
    EXPECT_EQ(BuiltInHint(name), "") << name;
  }
}

TEST(LayoutFileTest, ARecordedPlanReplacesThePagingAndIsWrittenBack) {
  const Layout layout = LayoutFromText(R"({"cache_layers": [{"kind": "state", "bytes": 1}],
      "plan": {"block_size": 8, "block_bytes": 100, "groups": [
        {"kind": "sliding", "window": 5, "block_size": 4, "payload": 20}, {"kind": "ring"},
        {"kind": "sliding", "window": 5, "block_size": 4, "payload": 10},
        {"kind": "full", "block_size": 8, "payload": 12}]}})");
  const Paging paging = PageLayout(layout);
  EXPECT_EQ(paging.groups(), 4);
  EXPECT_EQ(paging.alignment, 8);
  EXPECT_EQ(paging.LogicalBytes(10), 5 * 30 + 10 * 12);
  EXPECT_EQ(LayoutFromText(LayoutToJson(layout).dump()), layout);
}

}  // namespace
}  // namespace kvsim::internal
