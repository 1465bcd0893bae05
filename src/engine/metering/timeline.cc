#include "engine/metering/timeline.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/huge_pages.h"
#include "base/quantity.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kMostFixedIntervals = 2'000'000;

}  // namespace

Timeline::Timeline(const ReplayOptions& options, SimTime expected_end)
    : has_peaks_(!options.timeline_means_only),
      merges_idle_(options.timeline_merges_idle),
      is_fixed_(options.interval.has_value()),
      most_buckets_(is_fixed_ ? kMostFixedIntervals
                              : std::max<std::int64_t>(options.max_intervals, 1)),
      interval_(options.interval.value_or(kMillisecond)) {
  if (interval_ <= 0) Fail("--interval must be above 0");
  MakeRoom(expected_end);
  ReserveLarge(buckets_, std::min(2 * (expected_end / interval_), most_buckets_));
}

std::unique_ptr<Timeline::Bucket> Timeline::NewBucket() const {
  return std::make_unique<Bucket>(Bucket{.sides = std::vector<Tally>(sides_)});
}

void Timeline::Absorb(std::size_t into, std::size_t from) {
  std::unique_ptr<Bucket> part = std::move(buckets_[from]);
  if (!buckets_[into]) std::swap(buckets_[into], part);
  if (!part) return;
  Bucket& whole = *buckets_[into];
  whole.tally.Merge(part->tally);
  for (std::size_t i = 0; i < sides_; ++i) whole.sides[i].Merge(part->sides[i]);
  whole.preemptions += part->preemptions;
  whole.prompt_tokens += part->prompt_tokens;
  whole.hit_tokens += part->hit_tokens;
}

void Timeline::MakeRoom(SimTime time) {
  if (is_fixed_ && time / interval_ >= most_buckets_) {
    Fail("%s in intervals of %s is over %s rows of timeline; raise --interval",
         FormatDuration(time), ExactDuration(interval_), FormatCount(most_buckets_));
  }
  while (time / interval_ >= most_buckets_) Coarsen();
}

void Timeline::Reach(SimTime time) {
  MakeRoom(time);
  buckets_.resize(time / interval_ + 1);
  end_ = std::ssize(buckets_) * interval_;
}

void Timeline::Coarsen() {
  for (std::size_t i = 1; i < buckets_.size(); ++i) Absorb(i / 2, i);
  buckets_.resize((buckets_.size() + 1) / 2);
  interval_ += interval_;
}

void Timeline::Spans::MoveTo(Tally& tally, SimTime from, SimTime until) {
  for (; !peaks.empty() && peaks.front().from < until; peaks.pop_front()) {
    if (peaks.front().until > from) RaiseTo(tally.peak, peaks.front().level);
    if (peaks.front().until > until) break;
  }
  for (; !changes.empty() && changes.begin()->first < until; changes.erase(changes.begin())) {
    const auto& [time, change] = *changes.begin();
    tally.AddArea(level, time - std::exchange(from, time));
    AddTo(level, change);
  }
  tally.AddArea(level, until - from);
}

SimTime Timeline::Spans::NextChange(SimTime time) const {
  const SimTime of_level = changes.empty() ? SimTime(kNever) : changes.begin()->first;
  if (peaks.empty()) return of_level;
  return std::min(of_level, peaks.front().from > time ? peaks.front().from : peaks.front().until);
}

Interval Timeline::Close(std::size_t index, SimTime end) {
  const SimTime start = static_cast<std::int64_t>(index) * interval_;
  const SimTime duration = std::min(interval_, end - start);
  const std::unique_ptr<Bucket> bucket = buckets_[index] ? std::move(buckets_[index]) : NewBucket();
  const auto usage_of = [&](FleetSide side) {
    SpansOf(side).MoveTo(bucket->TallyOf(side), start, start + duration);
    return bucket->TallyOf(side).Over(duration);
  };
  Interval interval = {start,
                       duration,
                       usage_of({}),
                       bucket->preemptions,
                       bucket->prompt_tokens,
                       bucket->hit_tokens};
  for (std::size_t side = 0; side < sides_; ++side) interval.sides.push_back(usage_of(side));
  return interval;
}

std::vector<Interval> Timeline::Finish(SimTime end) {
  if (end == 0) return {};
  At(end - 1);
  // What happened at the very end belongs to the last interval.
  for (; std::ssize(buckets_) > CeilDiv(end, interval_); buckets_.pop_back())
    Absorb(buckets_.size() - 2, buckets_.size() - 1);

  std::vector<Interval> intervals;
  // A merged row begins at a bucket or a change of level, or just after one.
  const std::size_t events =
      spans_[0].changes.size() + buckets_.size() -
      static_cast<std::size_t>(std::count(buckets_.begin(), buckets_.end(), nullptr));
  ReserveLarge(intervals, merges_idle_ ? std::min(2 * events, buckets_.size()) : buckets_.size());
  SimTime same_until;  // an idle interval that ends by then is like the one before
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    const SimTime start = static_cast<std::int64_t>(index) * interval_;
    if (buckets_[index] || start + interval_ > same_until) {
      same_until = buckets_[index] ? 0 : kNever;
      for (const Spans& spans : spans_) same_until = std::min(same_until, spans.NextChange(start));
      intervals.push_back(Close(index, end));
    } else if (merges_idle_) {
      intervals.back().duration += interval_;
    } else {
      intervals.emplace_back(intervals.back()).start = start;
    }
  }
  return intervals;
}

}  // namespace kvsim::internal
