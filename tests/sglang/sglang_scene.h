// Replays on SGLang's scheduler whose numbers can be checked by hand: pages of one token, one byte
// for each slot, and no overlap.
#pragma once

#include "engine/scene.h"

namespace kvsim::internal {

class SglangScene : public Scene {
 protected:
  SglangScene() {
    scheduler.admission = "sglang";
    scheduler.batching = Batching::kPrefillFirst;
    scheduler.victim = "least-generated";
    cache.style = CacheStyle::kRadix;
    config.host.bytes_per_second = 1e12;
    SetTokens(1000);
  }

  void SetTokens(Tokens slots, Tokens page_size = 1) {
    SetLayers({{Retention::kFull}}, page_size);
    pools = {.page_size = page_size, .full = {slots, 1}};
  }
  void AddWindows(Tokens window, Tokens slots) {
    cache.paging.payloads.push_back({Retention::kSliding, window, 1});
    pools.window = {slots, 1};
    pools.window_reach = window - 1;
  }
  // A state takes 1,000 bytes.
  void AddStates(std::int64_t slots) {
    cache.paging.payloads.push_back({Retention::kState, 0, 1000});
    pools.state = {slots, 1000};
    pools.tracking_slots = 1;
  }

  SlotPools& pools = config.sglang.pools;
};

}  // namespace kvsim::internal
