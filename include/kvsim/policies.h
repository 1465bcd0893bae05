// The policies that a run can choose by name.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kvsim/admission.h"

namespace kvsim {

struct AdmissionEntry {
  std::string name;
  std::string help;
  std::function<std::unique_ptr<AdmissionPolicy>()> make;
  // Settings that go with this policy unless the user sets them, as (flag name, value).
  std::vector<std::pair<std::string, std::string>> defaults;
  bool oracle = false;                // sees true output lengths
  bool reads_cap = true;              // its answers depend on the clients' output caps
  bool full_attention_rules = false;  // so on other layouts it is an extension
  // Every request takes a power of two of blocks for the length limit, whose default must fit that.
  bool reserves_limit = false;
};

// The built-in admission policies, and the user's own.
class Policies {
 public:
  Policies();

  // Throws Error if the name is taken.
  Policies& Add(AdmissionEntry entry);

  template <typename Policy>
  Policies& Add(std::string name, std::string help = "") {
    AdmissionEntry entry = {.name = std::move(name), .help = std::move(help)};
    entry.make = [] { return std::make_unique<Policy>(); };
    return Add(std::move(entry));
  }

  // Answers for names of the form "FILE.py:Class".
  using Loader = std::function<AdmissionEntry(const std::string& name)>;
  void SetLoader(Loader loader) { loader_ = std::move(loader); }

  // Throws Error, listing the choices, if there is none of that name.
  AdmissionEntry Admission(const std::string& name) const;
  const std::vector<AdmissionEntry>& admissions() const { return admissions_; }

 private:
  std::vector<AdmissionEntry> admissions_;
  Loader loader_;
};

// The other seams' built-in choices. The first of each is vLLM's.
std::vector<std::string> QueueOrderNames();
std::vector<std::string> VictimNames();
std::vector<std::string> EvictionNames();
std::vector<std::string> RouterNames();

}  // namespace kvsim
