// The rules in which engine releases differ. Each switch defaults to the newest vLLM's choice; the
// table in src/policy/profile/profiles.cc gives those of the other releases.
#pragma once

namespace kvsim {

struct EngineRules {
  // Layers of one retention and block size share their groups, whatever their shapes, and a draft
  // model's own window has no say in the size of a group.
  bool groups_mix_shapes = true;
  // Without the hybrid manager, layers of several window sizes can all be allocated as full ones.
  bool promotes_any_windows = true;
  // A model with state layers starts only with a retention interval of 0 or None.
  bool state_refuses_retention_interval = true;
};

}  // namespace kvsim
