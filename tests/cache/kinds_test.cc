// Sliding, chunked and state groups, and their hybrids.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class KindTest : public Scene {
 protected:
  static constexpr Payload kFull = {Retention::kFull};
  static constexpr Payload kWindow32 = {Retention::kSliding, 32};
  static constexpr Payload kChunk32 = {Retention::kChunked, 32};
  static constexpr Payload kState = {Retention::kState};

  // The hit of a request that shares `shared` tokens with an earlier prompt of 100.
  Tokens HitOnPrefix(std::int32_t shared) {
    return Play({{100, 1, 0, 'A'}, {120, 1, 50, 'A', shared}}).Hits()[1];
  }
};

TEST_F(KindTest, AWindowDropsABlockOnceNoLaterTokenCanReadIt) {
  SetLayers({kWindow32});
  const Played run = Play({{46, 4}});  // 47 settled tokens leave 47 - 32 + 1 = 16 behind
  EXPECT_EQ(run.Each(kLogical), (Numbers{32, 32, 32, 32}));
  EXPECT_EQ(run.Each(kOutOfWindow), (Numbers{14, 15, 0, 1}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{48, 48, 32, 48}));
}

TEST_F(KindTest, AWindowHoldsAWholePrefillChunk) {
  SetLayers({kWindow32});
  EXPECT_EQ(Play({{160, 2}}).Each(kAllocated), (Numbers{160, 48}));
}

TEST_F(KindTest, AsynchronousSchedulingDropsAStepLater) {
  SetLayers({kWindow32});
  scheduler.async_scheduling = true;
  EXPECT_EQ(Play({{160, 3}}).Each(kAllocated), (Numbers{160, 176, 48}));
}

TEST_F(KindTest, AWindowThatRollsKeepsItsBlocksAndMovesTheLedger) {
  SetLayers({kWindow32});
  scheduler.async_scheduling = true;
  const Played run = Play({{40, 100}});  // step i leaves it with 40 + i computed tokens
  for (int computed = 96; computed < 130; ++computed) {
    const Ledger& ledger = run.steps[computed - 40].ledger;
    const Bytes in_last_block = (computed - 1) % 16 + 1;
    EXPECT_EQ(ledger[kAllocated], 48) << computed;
    EXPECT_EQ(ledger[kOutOfWindow], in_last_block) << computed;
    EXPECT_EQ(ledger[kRounding], 16 - in_last_block) << computed;
  }
}

TEST_F(KindTest, AWindowHitAttachesOnlyToItsLastBlocks) {
  SetLayers({kWindow32});
  const Played run = Play({{100, 1, 0, 'A'}, {100, 1, 1, 'A'}});
  EXPECT_EQ(run.Hits()[1], 96);
  EXPECT_EQ(run.steps[1].ledger[kAllocated], 32 + 16);
}

TEST_F(KindTest, TheRetentionIntervalSaysWhereAWindowCanBeHit) {
  SetLayers({kWindow32});
  EXPECT_EQ(HitOnPrefix(96), 96);
  EXPECT_EQ(HitOnPrefix(80), 0);
  cache.retention_interval = 48;
  EXPECT_EQ(HitOnPrefix(80), 48);
  cache.retention_interval.reset();
  EXPECT_EQ(HitOnPrefix(80), 80);
}

TEST_F(KindTest, AWindowOfOneTokenIsNeverHit) {
  SetLayers({{Retention::kSliding, 1}});
  EXPECT_EQ(HitOnPrefix(96), 0);
  SetLayers({{Retention::kSliding, 2}});
  EXPECT_EQ(HitOnPrefix(96), 96);
}

TEST_F(KindTest, AHybridHitsAtAJunctionFromTheThirdRequestOn) {
  for (const Payload& other : {kWindow32, kState}) {
    SetLayers({kFull, other});
    const Played run = Play({{160, 1, 0, 'A', 64}, {160, 1, 9, 'A', 64}, {160, 1, 19, 'A', 64}});
    EXPECT_EQ(run.Hits(), (Numbers{0, 0, 64}));
  }
}

TEST_F(KindTest, TheWholePromptCheckCountsAWindowAtItsCap) {
  SetLayers({kWindow32});
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 17;
  cache.blocks = 1 + 5;  // the cap is ceil((31 + 17) / 16) + 1 = 4, and the first request holds 1
  EXPECT_EQ(Play({{1, 2}, {1000, 1}}).Starts(), (Numbers{0, 0}));
  cache.blocks = 1 + 4;
  EXPECT_EQ(Play({{1, 2}, {1000, 1}}).Starts(), (Numbers{0, 2}));
}

TEST_F(KindTest, AChunkIsDroppedWholeWhenTheNextBegins) {
  SetLayers({kChunk32});
  const Played run = Play({{31, 4}});
  EXPECT_EQ(run.Each(kLogical), (Numbers{31, 32, 1, 2}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{32, 32, 16, 16}));
}

TEST_F(KindTest, EarlierChunksCountAsHitWithoutBeingCached) {
  SetLayers({kChunk32});
  EXPECT_EQ(Play({{90, 1, 0, 'A'}, {90, 1, 1, 'A'}}).Hits(), (Numbers{64, 80}));
}

TEST_F(KindTest, WithoutTheHybridManagerAWindowIsHeldLikeFullAttention) {
  cache.paging = {.kinds = {{Retention::kFull, 0, 16, 1, 2}},
                  .payloads = {{Retention::kFull, 0, 1}, {Retention::kSliding, 32, 1}},
                  .block_bytes = 32,
                  .alignment = 16};
  const Ledger ledger = Play({{159, 2}}).steps[1].ledger;
  EXPECT_EQ(ledger[kLogical], 160 + 32);
  EXPECT_EQ(ledger[kOutOfWindow], 160 - 32);
}

TEST_F(KindTest, AStateIsCopiedAtABlockBoundaryAndTheOldCopyDroppedAStepLater) {
  config.rules.keeps_resume_state = false;
  SetLayers({kState});
  const Played run = Play({{15, 4}});
  EXPECT_EQ(run.Each(kLogical), (Numbers{16, 16, 16, 16}));
  EXPECT_EQ(run.Each(kOutOfWindow), (Numbers{0, 0, 16, 0}));
  EXPECT_EQ(run.Each(kRounding), (Numbers{0, 0, 0, 0}));
}

TEST_F(KindTest, AStateTakesOneBlockHoweverLongTheChunk) {
  SetLayers({kFull, kState});
  EXPECT_EQ(Play({{100, 1}}).Each(kAllocated), (Numbers{96 + 16, 112 + 32}));
}

TEST_F(KindTest, PrefillChunksEndAtStateBlocks) {
  SetLayers({kFull, kState});
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 40;
  EXPECT_EQ(Play({{100, 1}}).Chunks(), (Numbers{32, 32, 32, 4}));
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 10;
  EXPECT_EQ(Play({{30, 1}}).Chunks(), (Numbers{10, 6, 10, 4}));
}

TEST_F(KindTest, AStateCannotBeHitInThePlanThatNamesIt) {
  SetLayers({kFull, kState});
  const Played run = Play({{40, 1, 0, 'A'}, {40, 1, 0, 'A'}});
  EXPECT_EQ(run.Starts(), (Numbers{0, 1}));
  EXPECT_EQ(run.Hits(), (Numbers{0, 32}));
}

TEST_F(KindTest, OverlappingWindowsInASharedBlockArePayloadOnce) {
  SetLayers({{Retention::kSliding, 4}}, /*block_size=*/4);
  const Played run = Play({{10, 4, 0, 'A', 8}, {9, 4, 0, 'A', 8}});  // they read 6-9 and 5-8
  EXPECT_EQ(run.Each(kLogical), (Numbers{8, 8, 8, 8}));
  EXPECT_EQ(run.Each(kPhysicalPayload), (Numbers{6, 7, 8, 8}));
  EXPECT_EQ(run.Each(kPhysicalOutOfWindow), (Numbers{5, 2, 3, 1}));
}

TEST_F(KindTest, AStateThatIsHitIsPayloadOnlyToTheRequestThatWroteIt) {
  SetLayers({kState});
  const Ledger ledger = Play({{17, 1, 0, 'A'}, {17, 1, 9, 'A'}, {17, 1, 9, 'A'}}).steps[2].ledger;
  EXPECT_EQ(ledger[kOutOfWindow], 2 * 16);
  EXPECT_EQ(ledger[kPhysicalOutOfWindow], 16);
  EXPECT_EQ(ledger[kPhysicalPayload], 2 * 16);
}

TEST_F(KindTest, AnAlignedPromptCachesTheWindowAtItsVeryEnd) {
  SetLayers({kWindow32});
  const std::vector<Ask> asks = {{96, 1, 0, 'A'}, {120, 1, 9, 'A'}};
  EXPECT_EQ(Play(asks).Hits()[1], 96);
  config.rules.retains_prompt_end = false;
  EXPECT_EQ(Play(asks).Hits()[1], 80);
}

TEST_F(KindTest, TheNextTurnResumesFromTheLastStateOfAnOutput) {
  SetLayers({kFull, kState});
  const std::vector<Ask> asks = {{20, 35, 0, 'A', 55}, {70, 1, 50, 'A'}};
  EXPECT_EQ(Play(asks).Hits()[1], 48);
  config.rules.keeps_resume_state = false;
  EXPECT_EQ(Play(asks).Hits()[1], 16);
}

TEST_F(KindTest, AStateThatTwoTurnsHaveSupersededIsEvictedFirst) {
  SetLayers({kState});
  cache.blocks = 1 + 6;
  // B's state is the oldest of those cached when C needs a seventh block.
  const std::vector<Ask> asks = {{17, 1, 0, 'B'},  {17, 1, 5, 'A'},  {33, 1, 10, 'A'},
                                 {49, 1, 15, 'A'}, {65, 1, 20, 'A'}, {17, 1, 25, 'C'},
                                 {17, 1, 30, 'B'}};
  EXPECT_EQ(Play(asks).Hits().back(), 16);
  config.rules.demotes_superseded_states = false;
  EXPECT_EQ(Play(asks).Hits().back(), 0);
}

TEST_F(KindTest, ACheckpointSavesAPrefillItsLastCut) {
  SetLayers({kFull, kState});
  cache.paging.kinds[1].checkpoint_alignment = 1;
  const std::vector<Ask> asks = {{100, 1, 0, 'A'}, {100, 1, 9, 'A'}};
  const Played detached = Play(asks);
  EXPECT_EQ(detached.Chunks(), (Numbers{100, 4}));
  EXPECT_EQ(detached.steps[0].ledger[kAllocated], 112 + 16);
  EXPECT_EQ(detached.steps[0].ledger[kCached], 16);
  config.rules.detaches_state_checkpoint = false;
  const Played in_table = Play(asks);
  EXPECT_EQ(in_table.Chunks(), (Numbers{100, 4}));
  EXPECT_EQ(in_table.steps[0].ledger[kAllocated], 112 + 32);
}

TEST_F(KindTest, RingsAreReservedFromAdmissionToTheEnd) {
  cache.paging.rings = 2;
  const Played run = Play({{16, 2}});
  EXPECT_EQ(run.Each(kReserved), (Numbers{32, 32}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{48, 64}));
  EXPECT_EQ(run.total.at_end[kAllocated], 0);
}

}  // namespace
}  // namespace kvsim::internal
