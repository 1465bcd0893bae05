#include "kvsim/step_time.h"

#include "model/model_files.h"
#include "model/roofline.h"

namespace kvsim::internal {
namespace {

TEST(StepTimeTest, LinearTermsAreNanoseconds) {
  const StepTime time = ParseStepTime("linear:1000,10,0.5");
  const StepLoad load = {.tokens = 3, .context = 100};
  EXPECT_EQ(time.OfBatch(load) + time.OfContext(load), 1080);
}

TEST(StepTimeTest, EachFixedTermCountsIfTheStepHasSuchWork) {
  const StepTime time = ParseStepTime("fixed:50,0.1");
  EXPECT_EQ(time.OfBatch({.decodes = true}), 100'000);
  EXPECT_EQ(time.OfBatch({.prefills = true, .decodes = true}), 50'100'000);
}

TEST(StepTimeTest, RefusesOtherText) {
  for (const char* text :
       {"", "linear:1,2", "fixed:1,-2", "fixed:nan,1", "linear:1e99,1,1", "x:1,2"}) {
    EXPECT_THAT([&] { ParseStepTime(text); }, ThrowsErrorWith("--step-time")) << text;
  }
}

StepTime RooflineOf(const char* model, const char* gpu, const PagingOptions& placement = {}) {
  return Roofline(LoadLayout(model), placement, FindGpu(gpu), std::nullopt);
}

TEST(RooflineTest, TensorParallelismSharesTheWorkAndAddsAllReduce) {
  const StepTime one = RooflineOf("llama-3.1-8b", "rtx-pro-6000");
  const StepTime two = RooflineOf("llama-3.1-8b", "rtx-pro-6000", {.tensor_parallel_size = 2});
  // 64 sums of 4,096 16-bit numbers, at 20 bytes a nanosecond.
  EXPECT_DOUBLE_EQ(two.per_token, one.per_token / 2 + 64 * 8192 / 20.0);
  EXPECT_LT(two.base, one.base);
}

TEST(RooflineTest, OneTokenReadsOnlyItsExperts) {
  const StepTime time = RooflineOf("mixtral-8x7b-v0.1", "h200");
  EXPECT_NEAR(time.OfBatch({.tokens = 1}) - time.base - time.per_token, time.all_experts * 2 / 8,
              1);
}

TEST(RooflineTest, ASmallerCacheTakesTheSameArithmetic) {
  EXPECT_DOUBLE_EQ(RooflineOf("llama-3.1-8b", "h100", {.kv_cache_dtype = "fp8"}).per_attention,
                   2 * RooflineOf("llama-3.1-8b", "h100").per_attention);
}

TEST(RooflineTest, UnknownWeightsAreEightBillionParameters) {
  const Layout layout = UniformLayout(32, 8, 128);
  EXPECT_EQ(Roofline(layout, {}, FindGpu("H100"), std::nullopt).base,
            Roofline(layout, {}, FindGpu("h100"), 16'000'000'000).base);
}

}  // namespace
}  // namespace kvsim::internal
