#include "kvsim/step_time.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "model/model_files.h"
#include "model/step_time/expected_error.h"
#include "model/step_time/roofline.h"
#include "model/step_time/terms.h"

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

TEST(StepTimeTest, ReadingAndComputingOverlap) {
  const StepTime time = {.dense_weights = 400, .per_dense_token = 3};
  EXPECT_EQ(time.OfBatch({.tokens = 100}), 500);
}

TEST(StepTimeTest, OnlyAPrefillOutsideAGraphWaitsForItsLaunches) {
  const StepTime time = {.per_token = 1, .launches = 900, .graphed_tokens = 512};
  EXPECT_EQ(time.OfBatch({.tokens = 512, .prefills = true}), 512);
  EXPECT_EQ(time.OfBatch({.tokens = 513, .prefills = true}), 900);
  EXPECT_EQ(time.OfBatch({.tokens = 1000, .prefills = true}), 1000);
  EXPECT_EQ(time.OfBatch({.tokens = 513, .decodes = true}), 513);
}

TEST(StepTimeTest, TheTokensOfAllRanksChooseTheExpertsThatAreRead) {
  const StepTime time = {.all_experts = 1600, .expert_missed = 0.75};
  EXPECT_EQ(time.OfBatch({.tokens = 1}), 400);
  EXPECT_EQ(time.OfBatch({.tokens = 1, .peer_tokens = 1}), 700);
}

TEST(StepTimeTest, AScaleLeavesTheTimeOutsideTheEngine) {
  const StepTime time = Scaled({.base = 5, .launches = 7, .per_request = 100}, 2);
  EXPECT_EQ(time.OfBatch({.tokens = 1}), 10);
  EXPECT_EQ(time.OfBatch({.tokens = 1, .prefills = true}), 14);
  EXPECT_EQ(time.OutsideEngine(1), 100);
}

TEST(StepTimeTest, ACorrectionReadsBackFromItsText) {
  const Correction correction = {1, 2, 0.5, 1.25, 0, 3, 10};
  EXPECT_EQ(ParseCorrection(CorrectionText(correction)), correction);
  EXPECT_THAT([] { ParseCorrection("roofline:1,2"); }, ThrowsErrorWith("7 factors"));
}

// Each nanosecond it reads 1,000 bytes, computes 100,000 FLOPs and sends 100 bytes.
constexpr Gpu kRoundGpu = {.name = "round",
                           .capability = 90,
                           .memory_gb_per_s = 1000,
                           .tflops = 100,
                           .fp8 = true,
                           .link_gb_per_s = 100};

// Ten layers with 10^9 dense parameters, and 64 experts of 10^8, of which a token takes 4.
Layout RoundModel() {
  Layout layout = UniformLayout(10, 4, 125);
  layout.hidden_size = 1000;
  layout.attention_heads = 8;
  layout.weights = {.bytes = 14'800'000'000,
                    .expert_bytes = 12'800'000'000,
                    .experts = 64,
                    .experts_per_token = 4,
                    .active_parameters = 1'400'000'000};
  return layout;
}

// Every constant is 1: the data sheet's rates, and a microsecond for each floor.
StepTime IdealTime(Serving serving, const Layout& layout = RoundModel()) {
  serving.gpu = &kRoundGpu;
  return Roofline(WorkOf(layout, serving), Constants());
}

TEST(RooflineTest, MatricesTakeTheirBytesAndFlops) {
  const StepTime time = IdealTime({});
  EXPECT_DOUBLE_EQ(time.dense_weights, 2e6);
  EXPECT_DOUBLE_EQ(time.per_dense_token, 20'000);
  EXPECT_DOUBLE_EQ(time.all_experts, 12.8e6);
  EXPECT_DOUBLE_EQ(time.per_expert_token, 8000);
  EXPECT_DOUBLE_EQ(time.base, 1000 * (1 + 10 * (1 + 4)));
}

TEST(RooflineTest, TensorParallelismSharesTheMatricesButNotTheFloors) {
  const StepTime one = IdealTime({});
  const StepTime two = IdealTime({.placement = {.tensor_parallel_size = 2}});
  EXPECT_DOUBLE_EQ(two.dense_weights, one.dense_weights / 2);
  // Twenty all-reduces of 2,000 bytes a token.
  EXPECT_DOUBLE_EQ(two.base, one.base + 20 * 1000);
  EXPECT_DOUBLE_EQ(two.per_token, one.per_token + 20 * 20);
}

TEST(RooflineTest, DataParallelRanksShareOnlyTheExperts) {
  const StepTime one = IdealTime({});
  const StepTime two = IdealTime({.placement = {.data_parallel_size = 2}});
  EXPECT_DOUBLE_EQ(two.dense_weights, one.dense_weights);
  EXPECT_DOUBLE_EQ(two.all_experts, one.all_experts / 2);
  EXPECT_DOUBLE_EQ(two.per_peer_token, 20 * 20);
}

TEST(RooflineTest, WholeExpertsSendLessAndLoadTheGpusUnevenly) {
  const StepTime sliced = IdealTime({.placement = {.data_parallel_size = 2}});
  const StepTime whole =
      IdealTime({.placement = {.data_parallel_size = 2}, .expert_parallel = true});
  EXPECT_DOUBLE_EQ(whole.per_peer_token, sliced.per_peer_token * 15 / 16);
  EXPECT_GT(whole.OfExperts(2), sliced.OfExperts(2));
  EXPECT_DOUBLE_EQ(whole.OfExperts(10'000), sliced.OfExperts(10'000));
}

TEST(RooflineTest, ContextParallelismAddsTwoCollectivesALayer) {
  EXPECT_DOUBLE_EQ(
      IdealTime({.placement = {.tensor_parallel_size = 8, .context_parallel_size = 2}}).base,
      IdealTime({.placement = {.tensor_parallel_size = 8}}).base + 20 * 1000);
}

TEST(RooflineTest, EachDraftTakesAPassOfOneLayerUnlessItIsLookedUp) {
  const StepTime plain = IdealTime({});
  const StepTime drafted = IdealTime({.placement = {.speculative_tokens = 3, .draft_model = true}});
  const StepTime ngram = IdealTime({.placement = {.speculative_tokens = 3}});
  EXPECT_DOUBLE_EQ(drafted.dense_weights, plain.dense_weights * 13 / 10);
  EXPECT_DOUBLE_EQ(ngram.dense_weights, plain.dense_weights);
  // Two FLOPs a byte, for each of the four tokens that are verified.
  EXPECT_DOUBLE_EQ(ngram.per_cache_byte, std::hypot(1e-3, 4 * 2e-5));
}

TEST(RooflineTest, PlanningCountsOnlyWhereItDoesNotOverlap) {
  EXPECT_DOUBLE_EQ(IdealTime({.overlaps_cpu = false}).base, IdealTime({}).base + 1000);
}

TEST(RooflineTest, ASmallerCacheTakesTheSameArithmetic) {
  EXPECT_DOUBLE_EQ(IdealTime({.placement = {.kv_cache_dtype = "fp8"}}).per_attention,
                   2 * IdealTime({}).per_attention);
}

TEST(RooflineTest, UnknownWeightsAreEightBillionParameters) {
  EXPECT_DOUBLE_EQ(IdealTime({}, UniformLayout(32, 8, 128)).dense_weights, 16e6);
}

Work WorkOn(const char* model, const char* gpu) {
  return WorkOf(LoadLayout(model), {.gpu = &FindGpu(gpu)});
}

TEST(WorkTest, AFormatThatTheGpuLacksSavesOnlyBytes) {
  EXPECT_EQ(WorkOn("deepseek-r1", "h200").format, NumberFormat::kFp8);
  EXPECT_EQ(WorkOn("deepseek-r1", "a100-80gb").format, NumberFormat::kWeightOnly);
}

TEST(WorkTest, SparseAttentionReadsItsIndexAndAFixedNumberOfRows) {
  const Work work = WorkOn("deepseek-v3.2", "h200");
  EXPECT_EQ(work.selected.bytes, 61.0 * 2048 * 576 * 2);
  EXPECT_LT(work.cache_read, 0.2);
  EXPECT_EQ(WorkOn("deepseek-v3", "h200").cache_read, 1);
}

TEST(ConstantTableTest, AConstantIsItsBaseTimesTheFactorsThatApply) {
  const ConstantTable table(Json::parse(R"({"base": {"layer_us": 50}, "hopper": {"layer_us": 2},
      "fp8": {"layer_us": 3}, "sglang": {"layer_us": 7}})"));
  EXPECT_EQ(table.For(WorkOn("deepseek-r1", "h200")).layer_us, 300);
  EXPECT_EQ(table.For(WorkOn("qwen3-8b", "b200")).layer_us, 50);
}

TEST(ExpectedErrorTest, AnUnmeasuredGpuIsNamedAndWidensTheRange) {
  EXPECT_THAT(Unmeasured(TraitsOf(WorkOn("qwen3-8b", "h100"))), ::testing::IsEmpty());
  const Work work = WorkOn("qwen3-8b", "l4");
  EXPECT_THAT(Unmeasured(TraitsOf(work)), ::testing::ElementsAre("l4"));
  EXPECT_GT(ExpectedRangeOf(work, 1).tpot.high, ExpectedRangeOf(work, 0).tpot.high);
}

}  // namespace
}  // namespace kvsim::internal
