"""Fetches the small files that describe a model on the Hugging Face Hub. Never its weights."""

import functools
import time
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

OPTIONAL_FILES = ("model.safetensors.index.json", "hf_quant_config.json")


def fetch(model: str) -> tuple[str, str]:
    """The folder of the model's config.json, or else why there is none."""
    # A study may load the model many times, and should not wait for a failure each time.
    return _fetch(model, minute=int(time.monotonic() // 60))


@functools.lru_cache
def _fetch(model: str, minute: int) -> tuple[str, str]:
    try:
        folder = Path(_cached_or_downloaded(model, "config.json", "main") or "").parent
    except errors.GatedRepoError:
        return "", "It is gated: accept its terms on the Hub, and set HF_TOKEN."
    except errors.RepositoryNotFoundError:
        return "", "The Hub has no such model, or it is private and HF_TOKEN does not open it."
    except (OSError, ValueError, errors.EntryNotFoundError):
        if huggingface_hub.constants.HF_HUB_OFFLINE:
            return "", "It was not fetched, since HF_HUB_OFFLINE is set."
        return "", "The Hub could not be reached, or its cache could not be written."
    if not folder.name:
        return "", "The model on the Hub has no config.json."
    for name in OPTIONAL_FILES:
        try:
            _cached_or_downloaded(model, name, revision=folder.name)
        except (OSError, errors.EntryNotFoundError):
            break  # the result says when the weights are estimated
    return str(folder), ""


def _cached_or_downloaded(model: str, name: str, revision: str) -> str | None:
    """None if the model has no such file. The cache remembers that too."""
    cached = huggingface_hub.try_to_load_from_cache(model, name, revision=revision)
    if cached is not None:
        return cached if isinstance(cached, str) else None
    try:
        return str(huggingface_hub.hf_hub_download(model, name, revision=revision))
    except errors.LocalEntryNotFoundError:
        raise
    except errors.EntryNotFoundError:
        return None
