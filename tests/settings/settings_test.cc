#include "kvsim/settings.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text_file.h"
#include "kvsim/error.h"
#include "settings/reference.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(SettingsTest, TheUserBeatsAPresetWhichBeatsTheTable) {
  Settings settings;
  EXPECT_EQ(settings.Int("max-num-seqs"), 1024);
  EXPECT_EQ(settings.SetDefault("max-num-seqs", "256").Int("max-num-seqs"), 256);
  EXPECT_FALSE(settings.IsGiven("max-num-seqs"));
  settings.Set("max_num_seqs", "1K").SetDefault("max-num-seqs", "8");
  EXPECT_EQ(settings.Int("max-num-seqs"), 1024);
}

TEST(SettingsTest, AnErrorSaysWhatTheSettingTakes) {
  const char* const cases[][3] = {
      {"max-num-seq", "1", "did you mean max-num-seqs?"},
      {"max-num-seqs", "0", "--max-num-seqs must be at least 1 or auto, got \"0\""},
      {"watermark", "nan", "must be a number"},
      {"max-tokens", "all", "a whole number or exact"},
      {"engine", "tgi", "one of vllm, sglang, trtllm, lightllm"},
      {"async-scheduling", "maybe", "true or false"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT([&] { Settings().Set(row[0], row[1]); }, ThrowsMessage<Error>(HasSubstr(row[2])));
  }
}

TEST(SettingsTest, AWordMayStandForANumberInAnyLetterCase) {
  const char* const name = "prefix-cache-retention-interval";
  EXPECT_TRUE(Settings().Set(name, "none").Is(name, "None"));
}

TEST(SettingsTest, EveryValueReadsBackFromItsText) {
  Settings settings;
  settings.Set("request-timeout", "1.000000001s")
      .Set("watermark", "0.1")
      .Set("max-tokens", "exact");
  Settings copy;
  for (const std::string& name : SettingNames()) {
    if (settings.Has(name)) copy.Set(name, settings.ToText(name));
  }
  EXPECT_EQ(copy.ToJson(), settings.ToJson());
  EXPECT_EQ(copy.Int("request-timeout"), 1'000'000'001);
}

TEST(SettingsTest, NoNameIsDeclaredTwice) {
  const std::vector<std::string> names = SettingNames();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
}

TEST(SweepTest, ListsSplitByEachSettingsOwnRule) {
  EXPECT_THAT(SplitList(SettingNamed("max-num-seqs"), "8, 16"), ElementsAre("8", "16"));
  EXPECT_THAT(SplitList(SettingNamed("slo"), "ttft=2s,tpot=9ms"), ElementsAre("ttft=2s,tpot=9ms"));
  EXPECT_THAT(SplitList(SettingNamed("step-time"), "linear:1,2,3,roofline,fixed:4,5"),
              ElementsAre("linear:1,2,3", "roofline", "fixed:4,5"));
}

TEST(SweepTest, ALaterValueReplacesAnAxisAndALaterAxisAValue) {
  Sweep sweep;
  sweep.Set("watermark", {"0,0.1"}).Set("seed", {"1"});
  sweep.Merge(Sweep().Set("watermark", {"0.2"}).Set("seed", {"2", "3,4"}));
  EXPECT_THAT(sweep.fixed.Given(), ElementsAre("watermark"));
  ASSERT_EQ(sweep.axes.size(), 1);
  EXPECT_THAT(sweep.axes[0].values, ElementsAre("2", "3", "4"));
}

TEST(SettingsPageTest, IsCurrent) {
  const std::string path = KVSIM_SOURCE_DIR "/docs/settings.md";
  const std::string page = ReadTextFile(path);
  const std::string marker = "<!-- The rest is generated from src/settings. -->\n";
  const std::string current = page.substr(0, page.find(marker)) + marker + SettingsReference();
  if (std::getenv("KVSIM_UPDATE_DOCS")) std::ofstream(path) << current;
  EXPECT_TRUE(ReadTextFile(path) == current) << "run KVSIM_UPDATE_DOCS=1 build/settings_test";
}

}  // namespace
}  // namespace kvsim::internal
