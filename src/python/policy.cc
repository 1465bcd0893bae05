// Admission policies written in Python.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "base/fail.h"
#include "kvsim/policies.h"
#include "python/bindings.h"

namespace kvsim::python {
namespace {

using nb::literals::operator""_a;

// Python can keep an object for longer than the EngineView behind it lives.
struct EngineHandle {
  const EngineView& operator*() const {
    if (!view) Fail("a policy may use its engine only during the call that it is passed to");
    return *view;
  }

  const EngineView* view = nullptr;
};

// One instance of a Python class. The methods that it does not override are None.
struct Instance {
  nb::object admit;
  nb::object begin_pass;
  nb::object on_arrival;
  nb::object on_finish;
  nb::object on_preempt;
  nb::object admit_load;
  nb::object engine = nb::cast(EngineHandle());
};

class PythonPolicy final : public AdmissionPolicy {
 public:
  explicit PythonPolicy(Instance instance) : python_(Share(std::move(instance))) {}

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return AskFor(python_->admit, request, engine, "admit() must return a Verdict or a bool");
  }

  Verdict AdmitLoad(const Candidate& request, const EngineView& engine) override {
    if (python_->admit_load.is_none()) return AdmissionPolicy::AdmitLoad(request, engine);
    return AskFor(python_->admit_load, request, engine,
                  "admit_load() must return a Verdict or a bool");
  }

  bool BeginPass(const EngineView& engine) override {
    if (python_->begin_pass.is_none()) return true;
    const nb::gil_scoped_acquire gil;
    return Truth(Call(python_->begin_pass, engine), "begin_pass() must return a bool");
  }

  OutputCap OnArrival(const RequestView& request, const EngineView& engine) override {
    OutputCap cap = {request.max_tokens};
    if (python_->on_arrival.is_none()) return cap;
    const nb::gil_scoped_acquire gil;
    const nb::object answer = Call(python_->on_arrival, engine, request);
    // True would be a cap of one token.
    if (answer.is_none() || (!PyBool_Check(answer.ptr()) && nb::try_cast(answer, cap.tokens))) {
      return cap;
    }
    throw WrongAnswer("on_arrival() must return a whole number of tokens or None", answer);
  }

  void OnFinish(const RequestView& request, const EngineView& engine) override {
    Tell(python_->on_finish, request, engine);
  }

  void OnPreempt(const RequestView& request, const EngineView& engine) override {
    Tell(python_->on_preempt, request, engine);
  }

 private:
  static nb::builtin_exception WrongAnswer(const char* rule, nb::handle answer) {
    return nb::type_error(nb::str("{}, but returned {!r}").format(rule, answer).c_str());
  }

  // Takes NumPy's bools too, but not all that is true to Python, such as an uncalled Verdict.defer.
  static bool Truth(nb::handle answer, const char* rule) {
    if (!PyNumber_Check(answer.ptr())) throw WrongAnswer(rule, answer);
    return static_cast<bool>(nb::bool_(answer));
  }

  Verdict AskFor(const nb::object& method, const Candidate& request, const EngineView& engine,
                 const char* rule) {
    const nb::gil_scoped_acquire gil;
    const nb::object answer = Call(method, engine, request);
    if (nb::isinstance<Verdict>(answer)) return nb::cast<Verdict>(answer);
    return Truth(answer, rule) ? Verdict::Admit() : Verdict::Defer();
  }

  void Tell(const nb::object& method, const RequestView& request, const EngineView& engine) {
    if (method.is_none()) return;
    const nb::gil_scoped_acquire gil;
    Call(method, engine, request);
  }

  template <typename... View>
  nb::object Call(const nb::object& method, const EngineView& engine, const View&... request) {
    const auto revoke = [](EngineHandle* handle) { handle->view = nullptr; };
    const std::unique_ptr<EngineHandle, decltype(revoke)> lent(
        nb::inst_ptr<EngineHandle>(python_->engine));
    lent->view = &engine;
    return method(nb::cast(request, nb::rv_policy::copy)..., python_->engine);
  }

  std::shared_ptr<Instance> python_;
};

// kvsim.policy.Registration says what `registration` holds.
AdmissionEntry EntryFor(const std::string& name, const nb::object& registration) {
  using Defaults = decltype(AdmissionEntry::defaults);
  return {.name = name,
          .make =
              [methods = Share<nb::object>(registration.attr("methods"))] {
                const nb::gil_scoped_acquire gil;
                const nb::object made = (*methods)();
                return std::make_unique<PythonPolicy>(
                    Instance{made[0], made[1], made[2], made[3], made[4], made[5]});
              },
          .defaults = nb::cast<Defaults>(registration.attr("defaults")),
          .oracle = nb::cast<bool>(registration.attr("oracle")),
          .reads_cap = nb::cast<bool>(registration.attr("reads_cap"))};
}

void BindRequests(nb::module_& module) {
  nb::class_<RequestView>(module, "RequestView", "A request, as a server knows it.")
      .def_ro("id", &RequestView::id, "Its place in the trace, from 0.")
      .def_ro("arrival_ns", &RequestView::arrival)
      .def_ro("priority", &RequestView::priority)
      .def_ro("prompt", &RequestView::prompt)
      .def_ro("max_tokens", &RequestView::max_tokens, "The client's cap, within the length limit.")
      .def_ro("generated", &RequestView::generated)
      .def_ro("computed", &RequestView::computed, "Tokens with a place in the cache.")
      .def_ro("planned", &RequestView::planned, "Further tokens in the step now being planned.")
      .def_ro("blocks", &RequestView::blocks, "Held now, over all groups.")
      .def_ro("preemptions", &RequestView::preemptions)
      .def_ro("true_output", &RequestView::true_output, "None unless the policy is an oracle.")
      .def_ro("tenant", &RequestView::tenant, "A number for the log's name of it, or None.")
      .def_prop_ro("session",
                   [](const RequestView& view) {
                     return view.session == kNoSession ? std::nullopt : std::optional(view.session);
                   })
      .def_prop_ro("length", &RequestView::length)
      .def_prop_ro("decoding", &RequestView::decoding);
  nb::class_<Candidate, RequestView>(module, "Candidate", "The request that is asking to start.")
      .def_ro("hit", &Candidate::hit, "Tokens that it would find in the prefix cache.")
      .def_ro("chunk", &Candidate::chunk, "Tokens that it would compute in this step.")
      .def_ro("hit_blocks", &Candidate::hit_blocks)
      .def_ro("idle_hit_blocks", &Candidate::idle_hit_blocks, "Hit blocks that nobody holds.")
      .def_ro("chunk_need", &Candidate::chunk_need, "Available blocks that it needs to start.")
      .def_ro("prompt_need", &Candidate::prompt_need, "And to compute all that it knows.");
}

template <auto kMethod>
auto Ask(const EngineHandle& engine) {
  return ((*engine).*kMethod)();
}

void BindEngine(nb::module_& module) {
  nb::class_<Totals>(module, "Totals", "Sums that the engine keeps over its requests.")
      .def_ro("running_tokens", &Totals::running_tokens)
      .def_ro("output_left", &Totals::output_left, "That the running requests' caps still allow.")
      .def_ro("waiting_tokens", &Totals::waiting_tokens)
      .def_ro("parked_blocks", &Totals::parked_blocks, "Held for a transfer.");
  nb::class_<TenantLoad>(module, "TenantLoad", "What one tenant has on a replica.")
      .def_ro("tenant", &TenantLoad::tenant)
      .def_ro("running", &TenantLoad::running)
      .def_ro("waiting", &TenantLoad::waiting)
      .def_ro("blocks", &TenantLoad::blocks, "That its running requests refer to.");
  nb::class_<EngineHandle>(module, "EngineView", "One replica, read-only, during one call.")
      .def_prop_ro("now_ns", Ask<&EngineView::now>)
      .def_prop_ro("steps", Ask<&EngineView::steps>)
      .def_prop_ro("decode_steps", Ask<&EngineView::decode_steps>)
      .def_prop_ro("capacity", Ask<&EngineView::capacity>, "The usable pool, in blocks.")
      .def_prop_ro("available", Ask<&EngineView::available>, "Blocks that nobody holds.")
      .def_prop_ro("waiting", Ask<&EngineView::waiting>, "How many requests wait.")
      .def_prop_ro("running", Ask<&EngineView::running>, "How many requests run.")
      .def_prop_ro("max_model_len",
                   [](const EngineHandle& e) { return (*e).config().scheduler.max_model_len; })
      .def(
          "running_requests",
          [](const EngineHandle& engine) {
            std::vector<RequestView> all((*engine).running());
            for (std::size_t i = 0; i < all.size(); ++i) all[i] = (*engine).Running(i);
            return all;
          },
          "In order of admission.")
      .def_prop_ro("totals", Ask<&EngineView::totals>)
      .def(
          "tenants",
          [](const EngineHandle& engine) {
            const std::span<const TenantLoad> tenants = (*engine).tenants();
            return std::vector(tenants.begin(), tenants.end());
          },
          "Those with a request that runs or waits.")
      .def(
          "waiting_requests",
          [](const EngineHandle& engine, std::optional<std::size_t> most) {
            return (*engine).Waiting(most.value_or((*engine).waiting()));
          },
          "most"_a = nb::none(), "The first in the queue, or all.")
      .def(
          "step_time_with_ns",
          [](const EngineHandle& engine, Tokens prefill) {
            if (prefill < 0 || prefill > kMaxTokens) Fail("no prompt has %d tokens", prefill);
            return (*engine).StepTimeWith(prefill);
          },
          "prefill"_a = 0, "About how long a step takes that adds so many prompt tokens.")
      .def(
          "blocks_for",
          [](const EngineHandle& engine, Tokens length) {
            if (length < 0 || length > 4 * kMaxTokens) Fail("no request has %d tokens", length);
            return (*engine).BlocksFor(length);
          },
          "length"_a, "The most blocks that a request holds on its way to `length` tokens.")
      .def(
          "share_prefix",
          [](const EngineHandle& engine, const RequestView& a, const RequestView& b,
             Tokens length) { return (*engine).SharePrefix(a.id, b.id, length); },
          "a"_a, "b"_a, "length"_a, "Whether their first `length` tokens are the same.");
}

void BindVerdict(nb::module_& module) {
  nb::class_<Verdict>(module, "Verdict", "A policy's answer. docs/own-policy.md lists them.")
      .def_static("admit", &Verdict::Admit, "reserve"_a = 0)
      .def_static("defer", &Verdict::Defer)
      .def_static("skip", &Verdict::Skip)
      .def_static("reject", &Verdict::Reject)
      .def_static("too_large", &Verdict::TooLarge)
      .def_static("defer_for_steps", &Verdict::DeferForSteps, "steps"_a)
      .def_static("defer_until_available", &Verdict::DeferUntilAvailable, "blocks"_a)
      .def_static("defer_until", &Verdict::DeferUntil, "time_ns"_a)
      .def_static("defer_until_change", &Verdict::DeferUntilChange);
}

}  // namespace

void BindPolicies(nb::module_& module) {
  BindRequests(module);
  BindEngine(module);
  BindVerdict(module);
  nb::class_<Policies>(module, "Policies")
      .def(
          "__init__",
          [](Policies* self, const nb::callable& load) {
            new (self) Policies();
            self->SetLoader([load = Share(load)](const std::string& name) {
              const nb::gil_scoped_acquire gil;
              return FromPython([&] { return EntryFor(name, (*load)(name)); });
            });
          },
          "load"_a)
      .def("add", [](Policies& self, const std::string& name, const nb::object& registration) {
        self.Add(EntryFor(name, registration));
      });
}

}  // namespace kvsim::python
