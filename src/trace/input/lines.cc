#include "trace/input/lines.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {

Lines::Lines(std::unique_ptr<ByteSource> source) : source_(Decompressed(std::move(source))) {
  Fill();
  if (Head().starts_with("\xef\xbb\xbf")) next_ = 3;
  if (Head().starts_with("\xff\xfe") || Head().starts_with("\xfe\xff")) {
    Fail("the file is UTF-16; save it as UTF-8");
  }
  if (Contains(Head().substr(0, 1024), '\0')) {
    Fail("this is not UTF-8 text; a trace is CSV or JSON, which gzip or zstd may compress");
  }
  if (!Contains(Head(), '\n') && Contains(Head(), '\r')) ending_ = '\r';
}

bool Lines::Fill() {
  constexpr std::size_t kChunk = 1 << 16;
  if (start_ > 0) std::memmove(buffer_.get(), buffer_.get() + start_, end_ - start_);
  next_ -= start_;
  end_ -= start_;
  start_ = 0;
  if (end_ > limit_) Fail("this row is over the limit of %d MiB", limit_ >> 20);
  if (end_ + kChunk + kPadding > capacity_) {
    capacity_ = 2 * (end_ + kChunk);
    auto* const grown = static_cast<char*>(std::realloc(buffer_.get(), capacity_));
    if (grown == nullptr) throw std::bad_alloc();
    std::ignore = buffer_.release();
    buffer_.reset(grown);
  }
  const std::size_t size = source_->Read({buffer_.get() + end_, kChunk});
  end_ += size;
  std::memset(buffer_.get() + end_, 0, kPadding);
  return size > 0;
}

std::size_t Lines::FillLine() {
  std::size_t length = Unread().size();
  while (length == Unread().size() && Fill()) {
    length = std::min(Unread().find(ending_, length), Unread().size());
  }
  return length;
}

}  // namespace kvsim::internal
