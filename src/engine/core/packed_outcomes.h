#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kvsim/outcome.h"
#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Outcomes without loss, each field in as many bits as its range among them needs.
class PackedPage {
 public:
  // Of requests that have not been sent. `requests` must outlive the page.
  explicit PackedPage(std::span<const Request> requests);

  // REQUIRES: no time in an outcome is before its arrival.
  void Pack(std::vector<Outcome> outcomes);
  std::vector<Outcome> Unpack() const;

  std::size_t bytes() const { return words_.size() * sizeof(std::uint64_t); }

  // Inlined, so that a caller pays only for the fields that it reads.
  [[gnu::always_inline]] Outcome operator[](std::size_t row) const {
    Outcome outcome;
    VisitFields(outcome, Reader{*this, row * row_bits_});
    outcome.arrival += requests_[row].arrival;
    for (Nanos* time : {&outcome.first_scheduled, &outcome.first_token, &outcome.finish}) {
      *time = *time == kDidNotHappen ? kNever : *time + outcome.arrival;
    }
    return outcome;
  }

 private:
  // The arrival is kept as a span from the trace's, and later times as spans from the arrival, with
  // this for kNever.
  static constexpr Nanos kDidNotHappen = -1;
  static constexpr std::size_t kFields = 14 + kMissCauses;
  static constexpr std::size_t kWordBits = 64;

  struct Column {
    std::int64_t least = 0;
    std::uint64_t mask = 0;
    std::size_t first_bit = 0;  // in a row
  };

  struct Reader {
    template <typename Field>
    [[gnu::always_inline]] void operator()(std::size_t index, Field& field) const {
      const Column& column = page.columns_[index];
      const std::size_t bit = row_start + column.first_bit;
      const std::uint64_t* const word = page.words_.data() + bit / kWordBits;
      const std::size_t shift = bit % kWordBits;
      const std::uint64_t bits = word[0] >> shift | word[1] << 1 << (kWordBits - 1 - shift);
      field = static_cast<Field>(column.least + static_cast<std::int64_t>(bits & column.mask));
    }

    const PackedPage& page;
    std::size_t row_start;
  };

  // Calls visit(index, field) for each field. The bindings stop compiling if Outcome gains one.
  [[gnu::always_inline]] static void VisitFields(Outcome& outcome, const auto& visit) {
    auto& [arrival, first_scheduled, first_token, finish, stalled, output_tokens, hit_tokens,
           host_hit_tokens, preemptions, replica, status, reason, misses, prefill_replica,
           prefill_preemptions] = outcome;
    std::size_t index = 0;
    visit(index++, arrival);
    visit(index++, first_scheduled);
    visit(index++, first_token);
    visit(index++, finish);
    visit(index++, stalled);
    visit(index++, output_tokens);
    visit(index++, hit_tokens);
    visit(index++, host_hit_tokens);
    visit(index++, preemptions);
    visit(index++, replica);
    visit(index++, status);
    visit(index++, reason);
    visit(index++, prefill_replica);
    visit(index++, prefill_preemptions);
    for (std::int32_t& tokens : misses) visit(index++, tokens);
  }

  std::span<const Request> requests_;
  std::array<Column, kFields> columns_;
  std::size_t row_bits_ = 0;
  std::vector<std::uint64_t> words_;  // with room to read two from where any field starts
};

// The outcomes of a long trace in about a sixth of their size. A replay works on few neighbouring
// rows at a time, so only the pages that it has used of late are kept open.
class PackedOutcomes {
 public:
  // `requests` must outlive it.
  explicit PackedOutcomes(std::span<const Request> requests);

  std::size_t size() const { return size_; }
  std::size_t bytes() const;  // of the rows, open or packed

  // The reference holds until the next call that packs.
  Outcome& Open(RequestId id) {
    Page& page = pages_[id / kPageRows];
    if (page.open.empty()) page.open = page.packed.Unpack();
    page.is_in_use = true;
    return page.open[id % kPageRows];
  }

  // Now and then packs the pages that nobody has opened since the last time. `events` counts the
  // requests sent and those ended.
  void PackIdlePages(std::int64_t events) {
    if (events >= next_sweep_) Sweep(events);
  }
  void PackAll();

  // REQUIRES: nothing has been opened since PackAll.
  [[gnu::always_inline]] Outcome operator[](std::size_t id) const {
    return pages_[id / kPageRows].packed[id % kPageRows];
  }

 private:
  static constexpr RequestId kPageRows = 4096;

  struct Page {
    PackedPage packed;
    std::vector<Outcome> open;  // if not empty, `packed` is out of date
    bool is_in_use = false;
  };

  static void Pack(Page& page);
  void Sweep(std::int64_t events);

  std::size_t size_;
  std::vector<Page> pages_;
  std::int64_t next_sweep_ = 0;
};

}  // namespace kvsim::internal
