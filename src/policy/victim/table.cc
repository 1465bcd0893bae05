#include "policy/victim/table.h"

#include <tuple>

#include "base/names.h"
#include "policy/choices.h"

namespace kvsim {

using namespace internal;

namespace {

// The running request with the largest key; of equals, the one admitted last.
template <typename Key>
std::size_t RunningWithLargest(const EngineView& engine, Key key) {
  std::size_t chosen = 0;
  auto largest = key(engine.Running(0));
  for (std::size_t i = 1, count = engine.running(); i < count; ++i) {
    if (const auto value = key(engine.Running(i)); value >= largest) {
      largest = value;
      chosen = i;
    }
  }
  return chosen;
}

std::size_t PickNewest(const EngineView& engine) { return engine.running() - 1; }

std::size_t PickLeastUrgent(const EngineView& engine) {
  return RunningWithLargest(engine, [](const RequestView& request) {
    return std::tuple(request.priority, request.arrival_order, request.id);
  });
}

std::size_t PickLeastGenerated(const EngineView& engine) {
  return RunningWithLargest(engine, [](const RequestView& request) {
    return std::tuple(-request.generated, request.prompt);
  });
}

constexpr VictimChoice kVictimChoices[] = {
    {"newest", "the last admitted", PickNewest},
    {"priority", "the highest priority value, then the latest arrival", PickLeastUrgent},
    {"least-generated", "the shortest output, then the longest prompt; it goes to the back",
     PickLeastGenerated, /*rejoins_at_back=*/true},
};

}  // namespace

const VictimChoice& internal::VictimChoiceNamed(const std::string& name) {
  return Choose(kVictimChoices, "victim", name);
}

std::vector<std::string> VictimNames() { return NamesIn(kVictimChoices); }

}  // namespace kvsim
