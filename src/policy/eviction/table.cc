#include "policy/eviction/table.h"

#include <string_view>

#include "base/names.h"
#include "policy/choices.h"

namespace kvsim {

using namespace internal;

namespace {

struct EvictionRow {
  std::string_view name;
  std::string_view help;
  std::unique_ptr<EvictionPolicy> (*make)(Future&);
};

constexpr EvictionRow kEvictions[] = {
    {"lru", "the least recently used", [](Future&) { return MakeLru(); }},
    {"fifo", "the first computed", [](Future&) { return MakeFifo(); }},
    {"lfu", "the least often used", [](Future&) { return MakeLfu(); }},
    {"slru", "blocks used only once, then the others", [](Future&) { return MakeSlru(); }},
    {"belady", "the one needed last, read from the trace's future", MakeBelady},
};

}  // namespace

std::unique_ptr<EvictionPolicy> internal::MakeEviction(const std::string& name, Future& future) {
  return Choose(kEvictions, "eviction", name).make(future);
}

std::vector<std::string> EvictionNames() { return NamesIn(kEvictions); }

}  // namespace kvsim
