#include "engine/core/packed_outcomes.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <iterator>
#include <utility>

namespace kvsim::internal {

// Rows that are all alike take no bits, so one stands for any number.
PackedPage::PackedPage(std::span<const Request> requests) : requests_(requests) {
  Pack(std::vector(1, Outcome{.arrival = requests.front().arrival}));
}

void PackedPage::Pack(std::vector<Outcome> outcomes) {
  std::array<std::int64_t, kFields> most{};
  most.fill(-kNever);
  columns_.fill({.least = kNever});
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    Outcome& outcome = outcomes[row];
    for (Nanos* time : {&outcome.first_scheduled, &outcome.first_token, &outcome.finish}) {
      assert(*time >= outcome.arrival);
      *time = *time == kNever ? kDidNotHappen : *time - outcome.arrival;
    }
    outcome.arrival -= requests_[row].arrival;
    VisitFields(outcome, [&](std::size_t index, auto field) {
      columns_[index].least = std::min(columns_[index].least, static_cast<std::int64_t>(field));
      most[index] = std::max(most[index], static_cast<std::int64_t>(field));
    });
  }
  row_bits_ = 0;
  for (std::size_t index = 0; index < kFields; ++index) {
    Column& column = columns_[index];
    const auto width = std::bit_width(static_cast<std::uint64_t>(most[index] - column.least));
    column.mask = (std::uint64_t{1} << width) - 1;
    column.first_bit = std::exchange(row_bits_, row_bits_ + width);
  }

  words_ = std::vector<std::uint64_t>(outcomes.size() * row_bits_ / kWordBits + 2);
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    VisitFields(outcomes[row], [&](std::size_t index, auto field) {
      const Column& column = columns_[index];
      const auto bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(field) - column.least);
      if (bits == 0) return;
      const std::size_t bit = row * row_bits_ + column.first_bit;
      const std::size_t shift = bit % kWordBits;
      words_[bit / kWordBits] |= bits << shift;
      words_[bit / kWordBits + 1] |= bits >> 1 >> (kWordBits - 1 - shift);
    });
  }
}

std::vector<Outcome> PackedPage::Unpack() const {
  std::vector<Outcome> outcomes(requests_.size());
  for (std::size_t row = 0; row < outcomes.size(); ++row) outcomes[row] = (*this)[row];
  return outcomes;
}

PackedOutcomes::PackedOutcomes(std::span<const Request> requests) : size_(requests.size()) {
  for (std::size_t first = 0; first < size_; first += kPageRows) {
    const std::size_t rows = std::min<std::size_t>(kPageRows, size_ - first);
    pages_.push_back({.packed = PackedPage(requests.subspan(first, rows))});
  }
}

std::size_t PackedOutcomes::bytes() const {
  std::size_t sum = 0;
  for (const Page& page : pages_) sum += page.packed.bytes() + page.open.size() * sizeof(Outcome);
  return sum;
}

void PackedOutcomes::PackAll() { std::ranges::for_each(pages_, Pack); }

void PackedOutcomes::Pack(Page& page) {
  if (!page.open.empty()) page.packed.Pack(std::exchange(page.open, {}));
}

void PackedOutcomes::Sweep(std::int64_t events) {
  for (Page& page : pages_) {
    if (!std::exchange(page.is_in_use, false)) Pack(page);
  }
  // If rows are in no order of time, every page is used between two sweeps, and so stays open
  // rather than being packed again and again.
  constexpr std::int64_t kEventsPerPage = 32;
  next_sweep_ = events + kPageRows + kEventsPerPage * std::ssize(pages_);
}

}  // namespace kvsim::internal
