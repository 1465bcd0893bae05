#include "base/text_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim::internal {

std::string ReadTextFile(const std::string& path, Bytes limit) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) Fail("%s: cannot read: %s", path, std::strerror(errno));
  std::string text;
  std::array<char, 8192> chunk{};
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    text.append(chunk.data(), size);
    if (std::ssize(text) > limit) {
      Fail("%s: longer than %s, the limit for this kind of file", path, FormatBytes(limit));
    }
  }
  if (std::ferror(file.get())) Fail("%s: cannot read: %s", path, std::strerror(errno));
  if (text.find('\0') != std::string::npos) Fail("%s:1: not UTF-8 text; save it as UTF-8", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace kvsim::internal
