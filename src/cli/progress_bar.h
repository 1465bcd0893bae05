#pragma once

#include <chrono>
#include <string_view>

namespace kvsim::internal {

// A bar on standard error, if that is a terminal and the work has taken a moment. Erased at the
// end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  void Show(std::string_view activity, double fraction);
  void Erase();

 private:
  std::chrono::steady_clock::time_point next_;  // when to draw again
  bool shown_ = false;
};

}  // namespace kvsim::internal
