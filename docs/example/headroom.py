import kvsim

LOOK_AHEAD = 256


def growth(request: kvsim.RequestView, engine: kvsim.EngineView) -> int:
    ahead = min(LOOK_AHEAD, request.max_tokens - request.generated)
    return engine.blocks_for(request.length + ahead) - engine.blocks_for(request.length)


class Headroom(kvsim.AdmissionPolicy):
    """Admits a request only if every running request, and it too, has room for 256 more tokens."""

    def admit(self, request: kvsim.Candidate, engine: kvsim.EngineView) -> bool:
        if engine.running == 0:  # waiting would free nothing
            return True
        everyone = [request, *engine.running_requests()]
        return request.prompt_need + sum(growth(r, engine) for r in everyone) <= engine.available
