#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim::internal {

inline constexpr std::string_view kParquetMagic = "PAR1";

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Fills `buffer`, unless the bytes end first, and returns how many it wrote. Throws Error.
  virtual std::size_t Read(std::span<char> buffer) = 0;
};

// `path` is "-" for standard input. `on_read` is told of the bytes as they are read. Throws Error.
std::unique_ptr<ByteSource> OpenFile(const std::string& path, std::function<void(Bytes)> on_read);

// `text` must outlive the source.
std::unique_ptr<ByteSource> OpenText(std::string_view text);

// Each call of `next` gives more bytes, until it gives none.
std::unique_ptr<ByteSource> OpenChunks(std::function<std::string()> next);

// The bytes that `source` holds, if it is gzip or zstd; else the bytes of `source`.
std::unique_ptr<ByteSource> Decompressed(std::unique_ptr<ByteSource> source);

}  // namespace kvsim::internal
