#pragma once

#include "kvsim/policies.h"

namespace kvsim {

// The `kvsim` command, with the caller's own admission policies. Returns the exit status.
int Main(int argc, char** argv, const Policies& policies = {});

}  // namespace kvsim
