#include "settings/prefill.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "settings/rows.h"
#include "settings/served.h"

namespace kvsim::internal {
namespace {

TEST(PrefillTest, TheSideTakesThePlainSettingsUnlessItsOwnDiffer) {
  Settings settings;
  settings.Set(kSetting.block_size, 32).Set(kSetting.max_num_seqs, 8).Set(kSetting.watermark, 0.5);
  settings.Set("prefill.max-num-seqs", "4").Set("prefill_watermark", "default");
  EXPECT_EQ(Given(PrefillSide(settings)), "block-size=32 max-num-seqs=4");
}

TEST(PrefillTest, TheJsonKeepsWhatWasWorkedOutForEachSide) {
  Settings decode = Settings().SetDefault(kSetting.weights, 10).SetDefault(kSetting.overhead, 1);
  RecordPrefillSide(Settings().SetDefault(kSetting.weights, 20), decode);
  const Json json = decode.ToJson();
  EXPECT_EQ(json.at("prefill.weights"), 20);
  EXPECT_EQ(json.at("prefill.overhead"), "default");
  EXPECT_FALSE(json.contains("prefill.block-size"));
}

TEST(PrefillTest, TheModelAndTheTraceAreOneForBothSides) {
  EXPECT_THROW(Settings().Set("prefill.model", "m"), Error);
  EXPECT_THROW(Settings().Set("prefill.rate-scale", "2"), Error);
}

}  // namespace
}  // namespace kvsim::internal
