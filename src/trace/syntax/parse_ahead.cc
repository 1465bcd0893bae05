#include "trace/syntax/parse_ahead.h"

#include <pthread.h>
#include <sched.h>

#include <exception>
#include <system_error>

namespace kvsim::internal {
namespace {

// Linux may start a thread on its parent's core, and move it only after a short file has been read.
void KeepOffThisCore([[maybe_unused]] std::thread& thread) {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  CPU_CLR(sched_getcpu(), &cores);
  pthread_setaffinity_np(thread.native_handle(), sizeof cores, &cores);  // fails if none is left
#endif
}

}  // namespace

ParseAhead::~ParseAhead() {
  if (!thread_.joinable()) return;
  is_over_ = true;
  work_.release();
  thread_.join();
}

void ParseAhead::Offer() {
  const std::int64_t from = std::max(offered_, lines_.offset() + kGap);
  offered_ = from + kBlock + kGap;
  const auto skipped = static_cast<std::size_t>(from - lines_.offset());
  std::string_view text = lines_.Peek(skipped + kBlock);
  if (text.size() <= skipped) offered_ = kNever;
  text = text.substr(std::min(skipped, text.size()), kBlock);
  const std::size_t first = text.find('\n') + 1;
  const std::size_t end = text.rfind('\n') + 1;

  Block& block = blocks_[given_ % blocks_.size()];
  if (first == end || given_ - taken_ == blocks_.size() || !block.is_parsed) return;
  prepare_(block.parser);
  if (!block.parser) return;
  if (!thread_.joinable()) {
    try {
      thread_ = std::thread(&ParseAhead::Work, this);
    } catch (const std::system_error&) {
      return;  // a process at its limit of threads reads alone
    }
    KeepOffThisCore(thread_);
  }
  block.offset = from + static_cast<std::int64_t>(first);
  block.end = from + static_cast<std::int64_t>(end);
  block.records.Reserve(kBlock);
  block.text.reserve(kBlock + Lines::kPadding);
  block.text.assign(text, first, end - first).append(Lines::kPadding, '\0');
  block.is_parsed = false;
  ++given_;
  work_.release();
}

void ParseAhead::Work() {
  for (std::size_t count = 0; work_.acquire(), !is_over_; ++count) {
    Block& block = blocks_[count % blocks_.size()];
    block.records.Clear();
    const std::string_view text(block.text.data(), block.end - block.offset);
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = text.find('\n', start);
      try {
        if (const Record* record = block.parser(text.substr(start, end - start)))
          block.records.Add(block.offset + static_cast<std::int64_t>(start), *record);
      } catch (const std::exception&) {
        continue;  // the reader meets the same fault, and knows what to do about it
      }
    }
    block.is_parsed = true;
  }
}

bool ParseAhead::Take(std::int64_t offset, Record& record) {
  for (; taken_ < given_; ++taken_) {
    Block& block = blocks_[taken_ % blocks_.size()];
    if (offset < block.end)
      return offset >= block.offset && block.is_parsed && block.records.Take(offset, record);
  }
  return false;
}

}  // namespace kvsim::internal
