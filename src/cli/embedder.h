// What a program that embeds the commands, as the Python package does, can bring to them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kvsim/batch.h"

namespace kvsim::internal {

// The plain command has only the policies.
struct Embedder {
  Policies policies;
  // Stands for the trace that the operands name.
  std::shared_ptr<const Trace> trace;
  // Called often, from any thread. It stops the command by throwing.
  std::function<void()> poll = [] {};
  // For --ray, given the cluster's address.
  std::function<Executor(const std::string&)> connect_to_ray;
  // For --with-vllm and --with-sglang: where the real engine first departs from kvsim, if it does.
  std::function<std::optional<std::string>(const Job&)> find_vllm_departure;
  std::function<std::optional<std::string>(const Job&)> find_sglang_departure;
  // For size --with-vllm: a VllmPlanner.
  std::function<std::string(const std::string&)> plan_with_vllm;
  // It keeps each reply, and may ask for any view of it later.
  bool keeps_results = false;
};

// A whole program, whose name `words` leave out. It prints the reply, logs any exception, and
// returns the exit status.
int Main(std::span<const std::string> words, const Embedder& embedder);

}  // namespace kvsim::internal
