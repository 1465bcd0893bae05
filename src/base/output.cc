#include "base/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

namespace fs = std::filesystem;

bool IsOpenAs(const struct stat& file, int descriptor) {
  struct stat other{};
  return fstat(descriptor, &other) == 0 && file.st_dev == other.st_dev &&
         file.st_ino == other.st_ino;
}

// Follows links, also to a file that does not exist yet, so that a link stays a link.
fs::path Resolved(fs::path path) {
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : resolved;
}

void RefuseToReplace(const std::string& input, const std::string& output) {
  const fs::path source = input == "-" ? "/dev/stdin" : input;
  std::error_code error;
  if (output == "-" || !fs::is_regular_file(output, error)) return;
  for (fs::path place = Resolved(output); place.has_relative_path(); place = place.parent_path()) {
    if (fs::equivalent(place, source, error)) {
      Fail("%s: this is an input of the command; write to another file", output);
    }
  }
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) Fail("an output file needs a name");
  struct stat file{};
  const bool exists = path_ != "-" && stat(path_.c_str(), &file) == 0;
  if (path_ == "-" || (exists && IsOpenAs(file, STDOUT_FILENO))) {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (exists && IsOpenAs(file, STDERR_FILENO)) {
    descriptor_ = dup(STDERR_FILENO);
  } else if (exists && !S_ISREG(file.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    Check(exists ? access(path_.c_str(), W_OK) == 0 : errno == ENOENT);
    OpenDraft();
    if (exists && descriptor_ >= 0) fchmod(descriptor_, file.st_mode & 0777);
  }
  Check(descriptor_ >= 0);
}

// Where the file system allows, the draft has no name, so even a killed process leaves nothing.
void OutputFile::OpenDraft() {
  target_ = Resolved(path_);
  const fs::path folder = target_.parent_path();
  draft_ = folder / absl::StrFormat(".kvsim-%d-%p", getpid(), this);
#ifdef O_TMPFILE
  descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  unnamed_ = descriptor_ >= 0;
#endif
  if (!unnamed_) descriptor_ = open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

OutputFile::~OutputFile() {
  if (writing_.valid()) writing_.wait();
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::Check(bool done) const {
  if (done) return;
  Fail("%s: cannot write: %s", path_ == "-" ? "standard output" : path_, std::strerror(errno));
}

void OutputFile::WriteNow(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    Check(written >= 0 || errno == EINTR);
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void OutputFile::AwaitWrite() {
  if (writing_.valid()) writing_.get();
}

void OutputFile::WriteBehind() {
  AwaitWrite();
  behind_.swap(buffer_);
  buffer_.clear();
  writing_ = std::async([this] { WriteNow(behind_); });
}

void OutputFile::Flush() {
  AwaitWrite();
  WriteNow(buffer_);
  buffer_.clear();
}

void OutputFile::Commit() {
  if (descriptor_ < 0) return;
  Flush();
  if (unnamed_) {
    const std::string self = absl::StrFormat("/proc/self/fd/%d", descriptor_);
    Check(linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) == 0);
  }
  Check(close(std::exchange(descriptor_, -1)) == 0);
  if (!draft_.empty()) Check(std::rename(draft_.c_str(), target_.c_str()) == 0);
  draft_.clear();
}

void Outputs::Protect(const std::string& input) {
  for (const OutputFile& file : files_) RefuseToReplace(input, file.path());
  inputs_.push_back(input);
}

OutputFile& Outputs::Open(const std::string& path) {
  for (const std::string& input : inputs_) RefuseToReplace(input, path);
  for (const OutputFile& file : files_) {
    if (path == "-" ? file.path() == "-" : file.target() == Resolved(path)) {
      Fail("%s: named for two outputs; give each its own file", path);
    }
  }
  return files_.emplace_back(path);
}

bool Outputs::TakesStandardOutput() const {
  return std::ranges::count(files_, "-", &OutputFile::path) > 0;
}

void Outputs::Commit() {
  for (OutputFile& file : files_) file.Flush();
  for (OutputFile& file : files_) file.Commit();
}

void Print(std::string_view text) {
  OutputFile output("-");
  output.Write(text);
  output.Commit();
}

}  // namespace kvsim::internal
