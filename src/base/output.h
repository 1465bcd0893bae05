// Files that appear whole or not at all. Every failure throws Error.
#pragma once

#include <deque>
#include <filesystem>
#include <future>
#include <string>
#include <string_view>
#include <vector>

namespace kvsim::internal {

// Takes its name at Commit, and leaves no trace without it. A pipe, a device and "-" (standard
// output) are written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(std::string_view text) {
    buffer_.append(text);
    if (buffer_.size() >= kBufferBytes) WriteBehind();
  }
  void Flush();
  void Commit();

  const std::string& path() const { return path_; }
  // The file that Commit will make or replace; empty if it is written directly.
  const std::filesystem::path& target() const { return target_; }

 private:
  static constexpr std::size_t kBufferBytes = 1 << 20;

  void OpenDraft();
  // Has another thread write the buffer, while the caller fills the next.
  void WriteBehind();
  void AwaitWrite();
  void WriteNow(std::string_view text) const;
  void Check(bool done) const;

  std::string path_;
  std::filesystem::path target_;
  std::string draft_;  // its name until Commit
  std::string buffer_;
  std::string behind_;
  std::future<void> writing_;  // of behind_
  int descriptor_ = -1;
  bool unnamed_ = false;
};

// One command's output files, of which none replaces an input or another output.
class Outputs {
 public:
  // Names an input: a file, "-" for standard input, or a folder for all that is in it.
  void Protect(const std::string& input);
  // Open early, so that a bad path fails before the work is done.
  OutputFile& Open(const std::string& path);
  bool TakesStandardOutput() const;  // one of them is "-"
  // Commits them all, once all are written.
  void Commit();

 private:
  std::vector<std::string> inputs_;
  std::deque<OutputFile> files_;
};

// Writes to standard output at once.
void Print(std::string_view text);

}  // namespace kvsim::internal
