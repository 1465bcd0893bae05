#include "cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"

namespace kvsim::internal {

ProgressBar::ProgressBar()
    : next_(isatty(STDERR_FILENO)
                ? std::chrono::steady_clock::now() + std::chrono::milliseconds(300)
                : std::chrono::steady_clock::time_point::max()) {}

void ProgressBar::Show(std::string_view activity, double fraction) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + std::chrono::milliseconds(100);
  shown_ = true;
  constexpr int kWidth = 40;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const std::string done(static_cast<std::size_t>(fraction * kWidth), '#');
  absl::FPrintF(stderr, "\r%-10s [%-*s] %3.0f%%\033[K", activity, kWidth, done, fraction * 100);
}

void ProgressBar::Erase() {
  if (std::exchange(shown_, false)) absl::FPrintF(stderr, "\r\033[K");
}

}  // namespace kvsim::internal
