#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace kvsim::internal {

// Owns objects whose addresses never change, and hands returned ones out again as they were left.
template <typename T>
class ObjectPool {
 public:
  T* Get() {
    if (idle_.empty()) AddBatch();
    T* object = idle_.back();
    idle_.pop_back();
    return object;
  }

  void Put(T* object) { idle_.push_back(object); }

 private:
  static constexpr std::size_t kBatch = std::max<std::size_t>(4096 / sizeof(T), 1);

  [[gnu::noinline]] void AddBatch() {
    batches_.push_back(std::make_unique<Batch>());
    for (T& object : batches_.back()->objects) idle_.push_back(&object);
  }

  struct Batch {
    std::array<T, kBatch> objects;
  };
  std::vector<std::unique_ptr<Batch>> batches_;
  std::vector<T*> idle_;
};

}  // namespace kvsim::internal
