// What a program that embeds the commands, as the Python package does, can bring to them.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kvsim/batch.h"

namespace kvsim::internal {

// The plain command has only the policies.
struct Host {
  Policies policies;
  // Stands for the trace that the operands name.
  std::shared_ptr<const Trace> trace;
  // Called often, from any thread. It stops the command by throwing.
  std::function<void()> poll = [] {};
  // For --ray, given the cluster's address.
  std::function<Executor(const std::string&)> connect_to_ray;
  // For --with-vllm: where the real vLLM first departs from kvsim, if it does.
  std::function<std::optional<std::string>(const Job&)> find_vllm_departure;
  // Takes the summary and the report, which are then not printed.
  std::function<void(const Json&, std::string)> take_report;
};

struct Completed {
  int status = 0;
  std::any result;  // such as the RunResult; see Invocation::result
};

// `words` leave out the program's name. Throws Error.
Completed RunCommandLine(std::span<const std::string> words, const Host& host);

// The same as a whole program: it logs any exception, and returns the exit status.
int Main(std::span<const std::string> words, const Host& host);

}  // namespace kvsim::internal
