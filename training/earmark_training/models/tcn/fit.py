"""The training loop, with weight averaging and checkpoints."""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from earmark_training.jobs.progress import counted, say
from earmark_training.models.tcn.augmentation import draw_example
from earmark_training.models.tcn.lessons import Lessons, Votes
from earmark_training.models.tcn.muon import Muon
from earmark_training.models.tcn.network import Convolution, Network, SoundNet
from earmark_training.models.tcn.resume import restored, restored_sounds
from earmark_training.scenes.maker import Scenes

_BATCH_SCENES = 15
_LEARNING_RATE, _ONWARD_RATE, _TAUGHT_ONWARD_RATE = 6e-3, 1.6e-3, 4e-3
_WEIGHT_DECAY = 0.1
# Without a teacher, a net that is trained onward ends this far back towards its start.
_KEPT_OF_START = 0.2
_CHECKPOINT_EVERY_S = 60


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Arithmetic on the tiniest numbers is slow, and would take a quarter of the time."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def fit_network(
    scenes: Scenes,
    *,
    updates: int,
    seed: int,
    checkpoint: Path,
    start: bytes | None = None,
    sounds_start: bytes | None = None,
    votes: Votes = (),
) -> Network:
    """Resumes from the checkpoint if there is one, and ends as an unbroken run would.

    `start` and `sounds_start` are an earlier net's graphs, whose weights replace the random ones.
    """
    torch.manual_seed(seed)
    taught = scenes.heard is not None
    sample = _batch(scenes, np.random.default_rng(seed), (12 if taught else 4) * _BATCH_SCENES)
    network, rate = Network(scenes.labels, scenes.sounds), _LEARNING_RATE
    if start:
        network = _restored(start, sounds_start, scenes, sample[0])
        rate = _TAUGHT_ONWARD_RATE if taught else _ONWARD_RATE
        # The first layers are the slowest to train, and only a teacher has more to show them.
        network.front[:2].requires_grad_(taught)
    lessons = Lessons(network, scenes, votes, sample)
    initial = copy.deepcopy(lessons.state_dict())
    decay = 1 - min(1, 20 / updates)
    average = AveragedModel(lessons, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    parameters = list(lessons.parameters())
    kernels = [layer.weight for layer in network.modules() if isinstance(layer, Convolution)]
    others = [p for p in parameters if all(p is not kernel for kernel in kernels)]
    optimisers = {
        "muon": Muon(kernels, weight_decay=_WEIGHT_DECAY),
        "adam": torch.optim.AdamW(others, weight_decay=0.01, betas=(0.9, 0.98), fused=True),
    }
    state: dict[str, nn.Module | torch.optim.Optimizer] = {
        "lessons": lessons,
        "average": average,
        **optimisers,
    }
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        for name, part in state.items():
            part.load_state_dict(saved[name])
        done = saved["done"]
        say(f"Resuming tcn at update {done} of {updates}")
    saved_at = time.monotonic()
    for update in counted(range(done, updates), total=updates - done, task="Training tcn"):
        rng = np.random.default_rng([seed, update])
        torch.manual_seed(rng.integers(2**31))
        lessons(*_batch(scenes, rng, _BATCH_SCENES)).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        for optimiser in optimisers.values():
            optimiser.param_groups[0]["lr"] = rate * _schedule(update / updates)
            optimiser.step()
            optimiser.zero_grad()
        average.update_parameters(lessons)
        if time.monotonic() - saved_at > _CHECKPOINT_EVERY_S or update + 1 == updates:
            parts = {name: part.state_dict() for name, part in state.items()}
            torch.save({**parts, "done": update + 1}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            saved_at = time.monotonic()
    kept, final = _KEPT_OF_START if start and not taught else 0, average.module.state_dict()
    lessons.load_state_dict({k: kept * initial[k] + (1 - kept) * final[k] for k in final})
    lessons.count_votes()
    return network.eval()


@torch.no_grad()
def _restored(graph: bytes, sounds: bytes | None, scenes: Scenes, log_mel: Tensor) -> Network:
    network = restored(graph, scenes.labels, log_mel)
    if scenes.sounds and sounds:
        network.sounds = restored_sounds(sounds, scenes.sounds, network.embed(log_mel))
    elif scenes.sounds:
        network.sounds = SoundNet(scenes.sounds)
    return network.train()


def _schedule(progress: float) -> float:
    return min(1, 0.02 + progress / 0.04) * (0.02 + 0.98 * (1 + math.cos(math.pi * progress)) / 2)


def _batch(scenes: Scenes, rng: np.random.Generator, size: int) -> list[Tensor]:
    # Short examples teach the net about short files, and about the start of any file.
    pieces = int(rng.choice([1, 3], p=[0.7, 0.3]))
    examples = [draw_example(scenes, rng, share=1 / pieces) for _ in range(size * pieces)]
    return [torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)]
