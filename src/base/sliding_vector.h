#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace kvsim::internal {

// Contiguous items that come at the back and mostly leave near the front. An erasure in a
// long one moves the items on its shorter side, so a queue does not pay for its length.
template <typename Item>
class SlidingVector {
 public:
  using iterator = typename std::vector<Item>::iterator;
  using const_iterator = typename std::vector<Item>::const_iterator;

  iterator begin() { return items_.begin() + gone_; }
  iterator end() { return items_.end(); }
  const_iterator begin() const { return items_.begin() + gone_; }
  const_iterator end() const { return items_.end(); }
  std::size_t size() const { return end() - begin(); }
  bool empty() const { return items_.empty(); }

  Item& operator[](std::size_t index) { return items_[gone_ + index]; }
  const Item& operator[](std::size_t index) const { return items_[gone_ + index]; }
  const Item& front() const { return *begin(); }
  Item& back() { return items_.back(); }
  const Item& back() const { return items_.back(); }

  void push_back(const Item& item) { items_.push_back(item); }
  void insert(const_iterator before, const Item& item) { items_.insert(before, item); }
  void erase(const_iterator item) { erase(item, item + 1); }
  void erase(const_iterator first, const_iterator last) {
    if (first - begin() + kCheapToMove < end() - last) {
      std::copy_backward(const_iterator(begin()), first, begin() + (last - begin()));
      gone_ += last - first;
    } else {
      items_.erase(first, last);
    }
    if (gone_ == 0 || 2 * gone_ < std::ssize(items_)) return;
    items_.erase(items_.begin(), begin());
    gone_ = 0;
  }

 private:
  static constexpr std::ptrdiff_t kCheapToMove = 32;

  std::vector<Item> items_;
  std::ptrdiff_t gone_ = 0;  // erased items at the front: none, or fewer than those that are left
};

}  // namespace kvsim::internal
