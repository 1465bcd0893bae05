#include <initializer_list>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/model_files.h"

namespace kvsim::internal {
namespace {

using testing::ElementsAre;
using enum Retention;

auto KindIs(Retention retention, Tokens window, Tokens block_size, int groups, Bytes payload) {
  using testing::Field;
  return testing::AllOf(Field(&GroupKind::retention, retention), Field(&GroupKind::window, window),
                        Field(&GroupKind::block_size, block_size),
                        Field(&GroupKind::groups, groups), Field(&GroupKind::payload, payload));
}

const EngineRules kRulesOf033 = {.groups_mix_shapes = false, .promotes_any_windows = false};

// One head, so a token takes 4 x `width` bytes.
LayerCache Attention(Retention retention, Tokens window, std::int64_t width = 25) {
  return {retention, window, 1, width, width};
}
LayerCache State(Bytes bytes) { return {.retention = kState, .state_bytes = bytes}; }

Layout Stack(std::initializer_list<std::pair<int, LayerCache>> runs) {
  Layout layout;
  for (const auto& [count, cache] : runs) layout.layers.insert(layout.layers.end(), count, {cache});
  return layout;
}

TEST(PagingTest, OneRetentionIsOneGroupWhateverTheShapes) {
  const Paging paging = PageLayout(Stack({{2, Attention(kFull, 0)}, {1, Attention(kFull, 0, 10)}}));
  EXPECT_THAT(paging.kinds, ElementsAre(KindIs(kFull, 0, 16, 1, 240)));
  EXPECT_EQ(paging.block_bytes, 16 * 240);
}

TEST(PagingTest, GroupsAreAsLargeAsTheRarestKind) {
  const Paging paging = PageLayout(Stack({{5, Attention(kSliding, 64)}, {2, Attention(kFull, 0)}}));
  EXPECT_THAT(paging.kinds,
              ElementsAre(KindIs(kSliding, 64, 16, 3, 500), KindIs(kFull, 0, 16, 1, 200)));
  EXPECT_EQ(paging.block_bytes, 2 * 1600);
}

TEST(PagingTest, KindsUnderOneAndAHalfTimesApartTakeOneGroupEach) {
  EXPECT_EQ(PageLayout(Stack({{5, Attention(kSliding, 64)}, {4, Attention(kFull, 0)}})).groups(),
            2);
  EXPECT_EQ(PageLayout(Stack({{6, Attention(kSliding, 64)}, {4, Attention(kFull, 0)}})).groups(),
            3);
}

TEST(PagingTest, ASmallerPageTakesMoreTokensIfItDividesAndIsPaddedIfNot) {
  const Paging paging = PageLayout(Stack({{1, Attention(kSliding, 64, 30)},
                                          {1, Attention(kFull, 0, 10)},
                                          {1, Attention(kFull, 0, 20)}}));
  EXPECT_THAT(paging.kinds, ElementsAre(KindIs(kSliding, 64, 16, 1, 120),
                                        KindIs(kFull, 0, 48, 1, 40), KindIs(kFull, 0, 16, 1, 80)));
  EXPECT_EQ(paging.block_bytes, 16 * 120);
  EXPECT_EQ(paging.alignment, 48);
}

TEST(PagingTest, BlocksGrowUntilAPageHoldsAState) {
  const Layout layout = Stack({{1, State(3201)}, {1, Attention(kFull, 0)}});
  EXPECT_THAT(PageLayout(layout).kinds,
              ElementsAre(KindIs(kState, 0, 48, 1, 3201), KindIs(kFull, 0, 48, 1, 100)));
  EXPECT_EQ(PageLayout(layout).block_bytes, 4800);
  EXPECT_EQ(PageLayout(layout, {.block_size = 1}).alignment, 33);
  EXPECT_EQ(PageLayout(layout, {.state_block_size = 1000}).kinds[0].block_size, 1000);
}

TEST(PagingTest, AModelOfStatesAloneHasBlocksOfOneStateEach) {
  const Paging paging = PageLayout(Stack({{3, State(1000)}}));
  EXPECT_THAT(paging.kinds, ElementsAre(KindIs(kState, 0, 16, 1, 3000)));
  EXPECT_EQ(paging.block_bytes, 3000);
}

TEST(PagingTest, WithTheManagerOffWindowsAreAllocatedAsFullButCountedAsWindows) {
  const Paging paging = PageLayout(Stack({{3, Attention(kSliding, 64)}, {1, Attention(kFull, 0)}}),
                                   {.hybrid_manager = false});
  EXPECT_THAT(paging.kinds, ElementsAre(KindIs(kFull, 0, 16, 1, 400)));
  EXPECT_EQ(paging.LogicalBytes(100), 64 * 300 + 100 * 100);
  EXPECT_EQ(PageLayout(Stack({{3, Attention(kSliding, 64)}}), {.hybrid_manager = false})
                .kinds[0]
                .retention,
            kSliding);
}

TEST(PagingTest, TheManagerCannotBeOffForStateTwoWindowsOrNoFullLayer) {
  const LayerCache full = Attention(kFull, 0);
  const LayerCache sliding = Attention(kSliding, 64);
  for (const Layout& layout : {Stack({{1, full}, {1, State(8)}}),
                               Stack({{1, full}, {1, sliding}, {1, Attention(kSliding, 32)}}),
                               Stack({{1, sliding}, {1, Attention(kChunked, 64)}})}) {
    EXPECT_THAT([&] { PageLayout(layout, {.hybrid_manager = false, .rules = kRulesOf033}); },
                ThrowsErrorWith("leave out --disable-hybrid-kv-cache-manager"));
  }
}

TEST(PagingTest, From036TwoWindowsCanBeAllocatedAsFull) {
  const Layout layout =
      Stack({{1, Attention(kFull, 0)}, {1, Attention(kSliding, 64)}, {1, Attention(kSliding, 32)}});
  EXPECT_THAT(PageLayout(layout, {.hybrid_manager = false}).kinds,
              ElementsAre(KindIs(kFull, 0, 16, 1, 300)));
}

TEST(PagingTest, From036PaddedPagesOfAnyShapeShareGroups) {
  const Layout layout = Stack({{2, Attention(kSliding, 64, 30)},
                               {1, Attention(kFull, 0, 20)},
                               {1, Attention(kFull, 0, 25)}});
  EXPECT_EQ(PageLayout(layout).groups(), 2);
  EXPECT_EQ(PageLayout(layout, {.rules = kRulesOf033}).groups(), 4);
}

TEST(PagingTest, ADraftModelJoinsTheLastStageAndItsOwnWindowDoesNotShrinkGroups) {
  Layout layout = Stack({{4, Attention(kSliding, 64)}, {4, Attention(kFull, 0)}});
  layout.draft_layers = {{Attention(kSliding, 32)}};
  EXPECT_EQ(PageLayout(layout).groups(), 2);
  EXPECT_EQ(PageLayout(layout, {.draft_model = true}).groups(), 3);
  EXPECT_EQ(PageLayout(layout, {.draft_model = true, .rules = kRulesOf033}).groups(), 9);
  EXPECT_EQ(PageStages(layout, {.pipeline_parallel_size = 2, .draft_model = true})[1].token_bytes,
            500);
}

TEST(PagingTest, DraftsLengthenAConvolutionAndAddSpareStates) {
  LayerCache state = State(0);
  state.state = {.mixer = Mixer::kMamba2, .conv_channels = 10, .conv_columns = 3, .recurrent = 100};
  const Layout layout = Stack({{1, state}, {1, Attention(kFull, 0)}});
  const Paging paging = PageLayout(layout, {.speculative_tokens = 2});
  EXPECT_EQ(paging.state_bytes, 2 * (10 * 5 + 100));
  EXPECT_EQ(MostBlocksHeld(paging.kinds[0], 1000, {}), 2 + 2 + 1);  // the last is a checkpoint
  EXPECT_EQ(PageLayout(layout, {.recurrent_bits = 32}).state_bytes, 2 * 30 + 4 * 100);
}

TEST(PagingTest, GpusThatCannotShareOutMambasGroupsEachKeepOne) {
  LayerCache state = State(0);
  state.state = {.conv_channels = 40, .conv_columns = 1, .groups = 1, .group_channels = 8};
  EXPECT_EQ(PageLayout(Stack({{1, state}}), {.tensor_parallel_size = 4}).state_bytes, 2 * (10 + 8));
}

TEST(PagingTest, ABlockGrowsToTheAlignmentOfACheckpointOnlyWithPrefixCaching) {
  LayerCache state = State(3201);
  state.checkpoint_alignment = 64;
  const Layout layout = Stack({{1, state}, {1, Attention(kFull, 0)}});
  EXPECT_EQ(PageLayout(layout).block_size, 64);
  EXPECT_EQ(PageLayout(layout).kinds[0].checkpoint_alignment, 64);
  EXPECT_EQ(PageLayout(layout, {.state_block_size = 1000}).block_size, 48);
}

TEST(PagingTest, PackedWindowsAreSplitToFitTheBlockOfTheCompressedRows) {
  LayerCache compressed = Attention(kFull, 0, 200);  // 4 rows of 800 bytes in a block
  compressed.tokens_per_row = 4;
  LayerCache ring = Attention(kSliding, 4);
  ring.buffer_bits = 16;
  ring.ring = true;
  const Paging paging =
      PageLayout(Stack({{6, Attention(kSliding, 64)}, {1, compressed}, {1, ring}}));
  EXPECT_EQ(paging.block_bytes, 3200);
  EXPECT_THAT(paging.kinds,
              ElementsAre(KindIs(kSliding, 64, 16, 3, 600), KindIs(kFull, 0, 16, 1, 200)));
  EXPECT_EQ(paging.rings, 1);
}

TEST(PagingTest, ASkippedWindowTakesShorterBlocksAndSkippedFullLayersAddUp) {
  const Layout layout = Stack({{2, Attention(kSliding, 64)}, {2, Attention(kFull, 0)}});
  EXPECT_THAT(
      PageLayout(layout, {.block_size = 64, .kv_cache_dtype = "fp8", .skips_windows = true}).kinds,
      ElementsAre(KindIs(kSliding, 64, 32, 1, 200), KindIs(kFull, 0, 64, 1, 100)));
  EXPECT_EQ(PageLayout(UniformLayout(3, 1, 25),
                       {.block_size = 64, .kv_cache_dtype = "fp8", .skipped_layers = {1}})
                .block_bytes,
            64 * (50 + 100 + 50));
}

TEST(PagingTest, ContextParallelismDealsTokensAmongTheCopiesOfAHead) {
  const PagingOptions options = {.tensor_parallel_size = 4, .context_parallel_size = 2};
  const Paging paging = PageLayout(UniformLayout(1, 2, 25), options);
  EXPECT_THAT(paging.kinds, ElementsAre(KindIs(kFull, 0, 32, 1, 50)));
  EXPECT_EQ(paging.block_size, 16);
  EXPECT_THAT([&] { PageLayout(UniformLayout(1, 4, 25), options); },
              ThrowsErrorWith("each KV head"));
  EXPECT_THAT([&] { PageLayout(UniformLayout(1, 1, 25, 64), options); }, ThrowsErrorWith("window"));
}

TEST(PagingTest, TensorParallelismSplitsHeadsDownToOne) {
  const Layout layout = UniformLayout(1, 8, 25);
  EXPECT_EQ(PageLayout(layout, {.tensor_parallel_size = 4}).LogicalBytes(1), 200);
  EXPECT_EQ(PageLayout(layout, {.tensor_parallel_size = 16}).LogicalBytes(1), 100);
  EXPECT_THAT([&] { PageLayout(layout, {.tensor_parallel_size = 3}); },
              ThrowsErrorWith("8 KV heads"));
}

TEST(PagingTest, PipelineStagesBeforeTheLastTakeTheRemainder) {
  std::vector<Bytes> bytes;
  for (const Paging& stage : PageStages(UniformLayout(10, 1, 25), {.pipeline_parallel_size = 4})) {
    bytes.push_back(stage.LogicalBytes(1));
  }
  EXPECT_THAT(bytes, ElementsAre(200, 300, 300, 200));
}

TEST(PagingTest, ScalesAreAllocatedButAreNotPayload) {
  const Paging paging = PageLayout(UniformLayout(1, 2, 128), {.kv_cache_dtype = "int4"});
  EXPECT_EQ(paging.LogicalBytes(1), 2 * 2 * 64);
  EXPECT_EQ(paging.block_bytes, 16 * 2 * 2 * (64 + 4));
}

TEST(PagingTest, SizesThatCouldOverflowAreRefused) {
  EXPECT_THAT([] { PageLayout(UniformLayout(kMaxLayers, kMaxWidth, kMaxWidth)); },
              ThrowsErrorWith("bytes a token"));
  EXPECT_THAT([] { PageLayout(Stack({{1, State(kMaxStateBytes)}, {1, Attention(kFull, 0)}})); },
              ThrowsErrorWith("blocks of"));
}

TEST(MostBlocksHeldTest, FollowsTheCapOfEachKind) {
  const HoldingLimits limits = {.max_model_len = 1000, .in_flight = 100};
  EXPECT_EQ(MostBlocksHeld(GroupKind{kFull, 0, 16}, 1000, limits), 63);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kSliding, 61, 16}, 1000, limits), 10 + 1);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kSliding, 61, 16}, 32, limits), 2);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kSliding, 4096, 16}, 1000, limits), 63 + 1);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kChunked, 64, 16}, 1000, limits), 11);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kState, 0, 16}, 1000, limits), 2);
  EXPECT_EQ(MostBlocksHeld(GroupKind{kState, 0, 16}, 1000, {.prefix_caching = false}), 1);
}

// The word after `flag` in a case's arguments: "" if it is the last, and none if it is absent.
std::optional<std::string> FlagOf(const std::filesystem::path& folder, const std::string& flag) {
  std::ifstream args(folder / "args");
  for (std::string word, value; args >> word;) {
    if (word == flag) return args >> value ? value : "";
  }
  return std::nullopt;
}

TEST(PagingTest, MatchesEveryRecordingOfVllm) {
  if (!exists(SharedPath("vllm/cases"))) GTEST_SKIP() << "no public data";
  for (const auto& entry : std::filesystem::directory_iterator(SharedPath("vllm/cases"))) {
    const std::filesystem::path& folder = entry.path();
    const Paging paging =
        PageLayout(LoadLayout(folder / FlagOf(folder, "--model").value_or("")),
                   {.block_size = std::stoi(FlagOf(folder, "--block-size").value_or("16")),
                    .hybrid_manager = !FlagOf(folder, "--disable-hybrid-kv-cache-manager"),
                    .rules = kRulesOf033});
    const Json pool = Json::parse(std::ifstream(folder / "summary.json"))["pool"];
    EXPECT_EQ(pool["block_bytes"].get<Bytes>(), paging.block_bytes) << folder;
    EXPECT_EQ(pool["groups"].get<int>(), paging.groups()) << folder;
  }
}

}  // namespace
}  // namespace kvsim::internal
