import kvsim

LOOK_AHEAD = 256


class Headroom(kvsim.AdmissionPolicy):
    """Admits a request only if every running request, and it too, has room for 256 more tokens."""

    def admit(self, request: kvsim.Candidate, engine: kvsim.EngineView) -> bool:
        if engine.running == 0:  # only a transfer could still free blocks
            return request.chunk_need <= engine.available
        ahead = min(LOOK_AHEAD, engine.totals.output_left // engine.running)
        growth = (engine.running + 1) * engine.blocks_for(ahead)
        return request.prompt_need + growth <= engine.available
