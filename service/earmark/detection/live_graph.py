"""Scores of live audio from a graph that carries its context, for many streams in one run.

The graph takes `features` (streams, steps, 6, 64) and each stream's `state`, at first all zeros.
`present` says of each frame, from `steps_back + steps_ahead` steps ago until the last one given,
whether it lies within the stream. It gives `next_state`, and `scores` that are `steps_ahead` late.
The graph of a net with named sounds also gives the `embedding` of the same steps.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.detection.bundle import Bundle, ModelEntry
from earmark.detection.graph import Graph, open_session
from earmark.errors import BundleError
from earmark.features.spectrum import MEL_BANDS

_STATE_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}
# More would not fit the processor's cache.
_MOST_STREAMS = 32


class LiveGraph:
    def __init__(self, onnx_model: bytes, entry: ModelEntry) -> None:
        self.entry = entry
        self._session = open_session(onnx_model)
        (state,) = (given for given in self._session.get_inputs() if given.name == "state")
        self.first_state = np.zeros(state.shape[1], _STATE_TYPES[state.type])

    def run(self, scorers: Sequence["LiveScorer"]) -> None:
        """Score what these streams are waiting with, which is equally many steps for each."""
        features = np.array([scorer.waiting for scorer in scorers])
        history = self.entry.steps_back + self.entry.steps_ahead
        steps = np.arange(-history, features.shape[1]).repeat(STEP_FRAMES)
        bounds = np.array([(-s.scored, s.heard - s.scored) for s in scorers])
        present = (steps >= bounds[:, :1]) & (steps < bounds[:, 1:])
        inputs = {
            "features": features,
            "present": present[:, None, :, None],
            "state": np.array([scorer.state for scorer in scorers]),
        }
        outputs = ["scores", "embedding"] if scorers[0].embeds else ["scores"]
        states, *columns = self._session.run(["next_state", *outputs], inputs)
        by_stream = np.concatenate(columns, axis=1).reshape(*features.shape[:2], -1)
        for scorer, own, state in zip(scorers, by_stream, states, strict=True):
            scorer.ready = own[max(0, self.entry.steps_ahead - scorer.scored) :]
            scorer.scored += len(own)
            scorer.waiting, scorer.state = scorer.waiting[:0], state.copy()


class LiveScorer:
    """One stream: `add` its features, `score_together` with any others, and `take` its scores.

    If it `embeds`, the embedding's columns follow those of the scores.
    """

    def __init__(self, graph: LiveGraph, *, batch: int, embeds: bool = False) -> None:
        self.graph = graph
        self.embeds = embeds
        self.state = graph.first_state
        self.waiting: Floats = np.zeros((0, STEP_FRAMES, MEL_BANDS), np.float32)
        self.ready: Floats | None = None
        self.heard = self.scored = 0
        self._batch = batch

    @property
    def due(self) -> bool:
        return len(self.waiting) >= self._batch

    def add(self, features: Floats | None, *, last: bool) -> None:
        if features is not None:
            self.waiting = np.concatenate([self.waiting, features])
            self.heard += len(features)
        if last:  # steps that are not present push the late scores out
            self.waiting = np.pad(self.waiting, [(0, self.graph.entry.steps_ahead), (0, 0), (0, 0)])
            self._batch = 1

    def take(self) -> Floats | None:
        scores, self.ready = self.ready, None
        return scores


def score_together(scorers: Iterable[LiveScorer]) -> None:
    alike: dict[tuple[LiveGraph, int, bool], list[LiveScorer]] = defaultdict(list)
    for scorer in scorers:
        if scorer.due:
            alike[scorer.graph, len(scorer.waiting), scorer.embeds].append(scorer)
    for (graph, _, _), group in alike.items():
        for first in range(0, len(group), _MOST_STREAMS):
            graph.run(group[first : first + _MOST_STREAMS])


def load_live_graph(bundle: Bundle, entry: ModelEntry, ordinary: Graph) -> LiveGraph:
    """Load it, and check on a moment of noise that it is the same net."""
    noise = np.random.default_rng(0).uniform(-60, 0, (8, STEP_FRAMES, MEL_BANDS)).astype(np.float32)
    try:
        graph = LiveGraph(bundle.live_graphs[entry.name], entry)
        scorer = LiveScorer(graph, batch=1, embeds=entry.sounds is not None)
        scorer.add(noise, last=True)
        score_together([scorer])
        expected = (ordinary.run_with_embedding if scorer.embeds else ordinary.run)(noise)
        if not np.allclose(np.asarray(scorer.take()), expected, rtol=1e-3, atol=1e-5):
            raise ValueError("its scores differ")
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise BundleError(
            f"{bundle.folder / str(entry.live)} does not run as {entry.file} does ({error}). "
            "Copy the bundle again, or train it again."
        ) from error
    return graph
