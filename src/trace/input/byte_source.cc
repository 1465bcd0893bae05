#include "trace/input/byte_source.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>
#include <utility>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

std::string LastSystemError() { return std::generic_category().message(errno); }

class FileSource final : public ByteSource {
 public:
  FileSource(const std::string& path, std::function<void(Bytes)> on_read)
      : file_(path == "-" ? stdin : std::fopen(path.c_str(), "rb")), on_read_(std::move(on_read)) {
    if (!file_) Fail("%s: cannot read: %s", path, LastSystemError());
    // Reads are large, and a buffer would only split each in two and copy a part.
    std::setvbuf(file_.get(), nullptr, _IONBF, 0);
  }

  std::size_t Read(std::span<char> buffer) override {
    const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file_.get());
    if (std::ferror(file_.get()) != 0) Fail("cannot read: %s", LastSystemError());
    on_read_(static_cast<Bytes>(size));
    return size;
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const {
      if (file != stdin) std::fclose(file);
    }
  };

  std::unique_ptr<std::FILE, Closer> file_;
  std::function<void(Bytes)> on_read_;
};

class TextSource final : public ByteSource {
 public:
  explicit TextSource(std::string_view text) : text_(text) {}

  std::size_t Read(std::span<char> buffer) override {
    const std::size_t size = text_.copy(buffer.data(), buffer.size());
    text_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view text_;
};

class ChunkSource final : public ByteSource {
 public:
  explicit ChunkSource(std::function<std::string()> next) : next_(std::move(next)) {}

  std::size_t Read(std::span<char> buffer) override {
    std::size_t size = 0;
    while (size < buffer.size()) {
      if (unread_.empty()) unread_ = chunk_ = next_();
      if (unread_.empty()) break;
      const std::size_t copied = unread_.copy(buffer.data() + size, buffer.size() - size);
      unread_.remove_prefix(copied);
      size += copied;
    }
    return size;
  }

 private:
  std::function<std::string()> next_;
  std::string chunk_;
  std::string_view unread_;
};

// Gives back the bytes that were read to see what a source holds.
class RewoundSource final : public ByteSource {
 public:
  RewoundSource(std::string head, std::unique_ptr<ByteSource> rest)
      : head_(std::move(head)), rest_(std::move(rest)) {}

  std::size_t Read(std::span<char> buffer) override {
    const std::size_t size = head_.copy(buffer.data(), buffer.size());
    head_.erase(0, size);
    return size + rest_->Read(buffer.subspan(size));
  }

 private:
  std::string head_;
  std::unique_ptr<ByteSource> rest_;
};

// What one call to a decompressor did.
struct Inflated {
  std::size_t used = 0;
  std::size_t made = 0;
  bool frame_ended = false;
};

class Gzip {
 public:
  Gzip() {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { inflateEnd(&stream_); }

  Inflated Inflate(std::span<char> in, std::span<char> out) {
    stream_.next_in = reinterpret_cast<Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      inflateReset(&stream_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      Fail("the gzip data is damaged: %s", zError(status));
    }
    return {in.size() - stream_.avail_in, out.size() - stream_.avail_out, status == Z_STREAM_END};
  }

 private:
  z_stream stream_{};
};

class Zstd {
 public:
  Inflated Inflate(std::span<char> in, std::span<char> out) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(stream_.get(), &output, &input);
    if (ZSTD_isError(status) != 0) Fail("the zstd data is damaged: %s", ZSTD_getErrorName(status));
    return {input.pos, output.pos, status == 0};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
};

template <typename Codec>
class InflatingSource final : public ByteSource {
 public:
  explicit InflatingSource(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  std::size_t Read(std::span<char> buffer) override {
    std::size_t size = 0;
    while (size < buffer.size()) {
      if (unread_.empty()) unread_ = std::span(input_).first(source_->Read(input_));
      if (unread_.empty() && frame_ended_) break;
      const Inflated step = codec_.Inflate(unread_, buffer.subspan(size));
      if (unread_.empty() && step.made == 0) Fail("the compressed file is cut short");
      unread_ = unread_.subspan(step.used);
      size += step.made;
      frame_ended_ = step.frame_ended;
    }
    return size;
  }

 private:
  std::unique_ptr<ByteSource> source_;
  Codec codec_;
  std::string input_ = std::string(1 << 16, '\0');
  std::span<char> unread_;
  bool frame_ended_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> OpenFile(const std::string& path, std::function<void(Bytes)> on_read) {
  return std::make_unique<FileSource>(path, std::move(on_read));
}

std::unique_ptr<ByteSource> OpenText(std::string_view text) {
  return std::make_unique<TextSource>(text);
}

std::unique_ptr<ByteSource> OpenChunks(std::function<std::string()> next) {
  return std::make_unique<ChunkSource>(std::move(next));
}

std::unique_ptr<ByteSource> Decompressed(std::unique_ptr<ByteSource> source) {
  std::string magic(4, '\0');
  magic.resize(source->Read(magic));
  source = std::make_unique<RewoundSource>(magic, std::move(source));
  if (magic.starts_with("\x1f\x8b")) {
    return std::make_unique<InflatingSource<Gzip>>(std::move(source));
  }
  // The second is the skippable frame that opens the output of pzstd.
  if (magic == "\x28\xb5\x2f\xfd" || magic == "\x50\x2a\x4d\x18") {
    return std::make_unique<InflatingSource<Zstd>>(std::move(source));
  }
  return source;
}

}  // namespace kvsim::internal
