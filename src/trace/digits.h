#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace kvsim {

inline constexpr int kMostWholeDigits = 18;  // that always fit in an int64_t

struct Digits {
  std::uint64_t value = 0;  // wraps if there are over 19
  int count = 0;
};

// The decimal digits at `text`. Reading numbers is most of the cost of reading a trace, so up to
// seven are converted at once, with no branch on how many there are.
// REQUIRES: `text` is in text from Lines, which is followed by readable bytes and by no digit.
inline Digits ReadDigits(const char* text) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  word ^= '0' * kEachByte;
  // A byte's top bit is set if the byte is 10 or more. A carry can spoil only later bytes.
  const std::uint64_t others = ((word + (128 - 10) * kEachByte) | word) & (128 * kEachByte);
  if (std::endian::native == std::endian::little && others != 0) {
    const int count = std::countr_zero(others) / 8;
    word = word << (56 - 8 * count) << 8;
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return {word * (1 + (std::uint64_t{10000} << 32)) >> 32, count};
  }
  Digits digits;
  for (; text[digits.count] >= '0' && text[digits.count] <= '9'; ++digits.count) {
    digits.value = digits.value * 10 + (text[digits.count] - '0');
  }
  return digits;
}

}  // namespace kvsim
