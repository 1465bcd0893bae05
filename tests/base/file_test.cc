#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/csv_writer.h"
#include "base/output.h"
#include "base/text_file.h"
#include "kvsim/error.h"
#include "scratch_folder.h"

namespace kvsim::internal {
namespace {

namespace fs = std::filesystem;

class FileTest : public testing::Test {
 protected:
  const ScratchFolder scratch_;
  const fs::path folder_ = scratch_.path();
  const std::string path_ = folder_ / "out";
};

TEST_F(FileTest, AnOutputThatIsNotCommittedLeavesNothing) {
  OutputFile(path_).Write(std::string(1 << 20, 'x'));
  EXPECT_TRUE(fs::is_empty(folder_));
}

TEST_F(FileTest, TheOldFileStaysUntilCommitAndLendsItsPermissions) {
  std::ofstream(path_) << "old";
  fs::permissions(path_, fs::perms::owner_read | fs::perms::owner_write);
  OutputFile file(path_);
  file.Write("new");
  file.Flush();
  EXPECT_EQ(ReadTextFile(path_), "old");
  file.Commit();
  EXPECT_EQ(ReadTextFile(path_), "new");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(FileTest, AnOutputOfManyBuffersKeepsItsOrder) {
  OutputFile file(path_);
  std::string all;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    const std::string part(300'000, letter);
    file.Write(part);
    all += part;
  }
  file.Commit();
  EXPECT_TRUE(ReadTextFile(path_) == all);
}

TEST_F(FileTest, AWriteThatFailsOnTheOtherThreadFailsTheCommit) {
  OutputFile file("/dev/full");
  file.Write(std::string(1 << 20, 'x'));
  EXPECT_THROW(file.Commit(), Error);
}

TEST_F(FileTest, ALinkStaysALink) {
  fs::create_symlink("target", path_);
  OutputFile(path_).Commit();
  EXPECT_TRUE(fs::is_symlink(path_));
  EXPECT_TRUE(fs::exists(folder_ / "target"));
}

TEST_F(FileTest, AnInputNamedLaterIsStillProtected) {
  std::ofstream(path_) << "input";
  Outputs outputs;
  outputs.Open(path_);
  EXPECT_THROW(outputs.Protect(folder_), Error);
}

TEST_F(FileTest, CsvTextStaysText) {
  OutputFile file(path_);
  CsvWriter(file).Text("=1+1").Text("a,\"b\"").Int(-3).Real(0.1).Empty().EndRow();
  file.Commit();
  EXPECT_EQ(ReadTextFile(path_), "'=1+1,\"a,\"\"b\"\"\",-3,0.1,\n");
}

TEST_F(FileTest, ReadingDropsTheByteOrderMarkAndKeepsToItsLimit) {
  std::ofstream(path_) << "\xEF\xBB\xBFtext";
  EXPECT_EQ(ReadTextFile(path_), "text");
  EXPECT_THROW(ReadTextFile(path_, 4), Error);
  EXPECT_THROW(ReadTextFile(folder_), Error);
}

}  // namespace
}  // namespace kvsim::internal
