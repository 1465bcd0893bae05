#pragma once

#include <nanobind/nanobind.h>

#include <csignal>

namespace kvsim::python {

// Lets Ctrl-C reach work that has released the GIL, on whichever threads it runs. It does nothing
// unless Python would raise KeyboardInterrupt in the calling thread. Needs the GIL to be made.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  // Throws KeyboardInterrupt once Ctrl-C has been pressed. Needs no GIL, and is cheap.
  void Poll() const;

 private:
  bool watching_ = false;
  struct sigaction pythons_ = {};
};

// Returns `work(poll)`, called without the GIL. Long work calls `poll()` often.
template <typename Work>
auto Interruptibly(Work work) {
  const InterruptWatch watch;
  const nanobind::gil_scoped_release released;
  return work([&watch] { watch.Poll(); });
}

}  // namespace kvsim::python
