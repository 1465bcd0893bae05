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

  // Throws once Ctrl-C has been pressed. Needs no GIL, and is cheap.
  void Poll() const;
  // Throws KeyboardInterrupt if it has been pressed. Needs the GIL.
  void RaiseIfPressed() const;

 private:
  bool watching_ = false;
  struct sigaction pythons_ = {};
};

// Returns `work(poll)`, called without the GIL. Long work calls `poll()` often.
template <typename Work>
auto Interruptibly(Work work) {
  const InterruptWatch watch;
  try {
    const nanobind::gil_scoped_release released;
    return work([&watch] { watch.Poll(); });
  } catch (...) {
    watch.RaiseIfPressed();  // the signal may also have made a read fail
    throw;
  }
}

}  // namespace kvsim::python
