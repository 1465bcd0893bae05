// The quantities of kvsim/units.h as distinct types, for the engine and the cache: adding tokens to
// blocks, comparing them, or passing one for the other does not compile.
#pragma once

#include <concepts>
#include <cstdint>

#include "kvsim/units.h"

namespace kvsim::internal {

// Converts to and from a plain integer, which is what the public headers hold, and never to another
// unit. A product or a ratio of two counts is a plain integer: its unit is for the caller to name.
template <typename Unit>
class Count {
 public:
  constexpr Count() = default;
  constexpr Count(std::integral auto value) : value_(value) {}
  constexpr operator std::int64_t() const { return value_; }
  constexpr std::int64_t value() const { return value_; }

  constexpr Count& operator+=(Count other) { return *this = value_ + other.value_; }
  constexpr Count& operator-=(Count other) { return *this = value_ - other.value_; }
  constexpr Count& operator++() { return *this += 1; }
  constexpr Count& operator--() { return *this -= 1; }
  constexpr Count operator-() const { return -value_; }

  friend constexpr Count operator+(Count a, Count b) { return a += b; }
  friend constexpr Count operator+(Count a, std::integral auto b) { return a += b; }
  friend constexpr Count operator+(std::integral auto a, Count b) { return b += a; }
  friend constexpr Count operator-(Count a, Count b) { return a -= b; }
  friend constexpr Count operator-(Count a, std::integral auto b) { return a -= b; }
  friend constexpr Count operator-(std::integral auto a, Count b) { return Count(a) -= b; }

 private:
  std::int64_t value_ = 0;
};

template <typename A, typename B>
concept OtherUnits = !std::same_as<A, B>;

// Without these, two units would meet as plain integers.
template <typename A, OtherUnits<A> B>
void operator+(Count<A>, Count<B>) = delete;
template <typename A, OtherUnits<A> B>
void operator-(Count<A>, Count<B>) = delete;
template <typename A, OtherUnits<A> B>
bool operator==(Count<A>, Count<B>) = delete;
template <typename A, OtherUnits<A> B>
void operator<=>(Count<A>, Count<B>) = delete;

using TokenCount = Count<struct TokenUnit>;
using BlockCount = Count<struct BlockUnit>;
using ByteCount = Count<struct ByteUnit>;
using SimTime = Count<struct NanosecondUnit>;  // an instant of the run, or a duration

}  // namespace kvsim::internal
