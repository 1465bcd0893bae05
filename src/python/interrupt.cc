#include "python/interrupt.h"

#include <atomic>
#include <stdexcept>

#include "python/bindings.h"

namespace kvsim::python {
namespace {

std::atomic<bool> pressed;

void NotePress(int /*signal*/) {
  pressed = true;
  PyErr_SetInterrupt();
}

bool InterruptsThisThread() {
  const nb::module_ threading = nb::module_::import_("threading");
  const nb::module_ signal = nb::module_::import_("signal");
  return threading.attr("current_thread")().is(threading.attr("main_thread")()) &&
         signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"));
}

}  // namespace

InterruptWatch::InterruptWatch() : watching_(InterruptsThisThread()) {
  if (!watching_) return;
  pressed = false;
  struct sigaction action = {};
  action.sa_handler = NotePress;
  sigaction(SIGINT, &action, &pythons_);
}

InterruptWatch::~InterruptWatch() {
  if (watching_) sigaction(SIGINT, &pythons_, nullptr);
}

void InterruptWatch::Poll() const {
  if (watching_ && pressed) throw std::runtime_error("interrupted");
}

void InterruptWatch::RaiseIfPressed() const {
  if (!watching_ || !pressed) return;
  // Python has yet to see the signal, unless it came while a policy was running.
  if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
  throw nb::python_error();
}

}  // namespace kvsim::python
