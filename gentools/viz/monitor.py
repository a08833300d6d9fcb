"""Previews and scores of a run, written to its folder as it trains."""

import math
from typing import Any

from gentools._arguments import require_count
from gentools.evaluation import score
from gentools.training import Training
from gentools.training.history import read_columns, write_rows
from gentools.viz.samples import save_samples

SCORES = ("frechet", "floor", "precision", "recall", "nearest", "accuracy", "n")


class Monitor:
    """Call `look()` after each step. It acts every so many steps and at the end; 0 is never.

    It scores `n` samples, and passes `scoring`, such as `features`, to `score`.
    """

    def __init__(
        self,
        training: Training,
        *,
        preview_every: int = 500,
        score_every: int = 0,
        n: int = 500,
        **scoring: Any,
    ) -> None:
        model = training.model
        if training.folder is None:
            raise ValueError("a monitor writes to the run's folder, so give the training one")
        for name, every in {"preview_every": preview_every, "score_every": score_every}.items():
            if every != 0:
                require_count(name, every)
        if score_every and model.kind != "pictures":
            raise ValueError(f"scores are for pictures, and this model makes {model.kind}")
        self._training, self._folder, self._n = training, training.folder, n
        self._scoring = {"device": training.device.type, **scoring}
        self.preview_every = preview_every if model.kind == "pictures" or model.shape == (2,) else 0
        self._score_every = score_every
        self._rows = training.team.led(self._earlier_rows) if score_every else []
        self._seen = max(len(training.history) - 1, 0)

    def look(self) -> None:
        """Calling it twice is harmless. Before the loop, it makes up for a look that was killed."""
        training, number = self._training, len(self._training.history)

        def due(every: int) -> bool:
            if every == 0 or number == self._seen:
                return False
            return number // every > self._seen // every or training.progress == 1

        if due(self.preview_every):
            with training.locked():
                self._preview(number)
        if due(self._score_every) and not any(row[0] == number for row in self._rows):
            with training.locked():
                self._score(number)
        self._seen = number

    def _preview(self, number: int) -> None:
        model, team = self._training.model, self._training.team
        samples = model.sample(40 if model.kind == "pictures" else 1000, team=team)
        if team.leads:
            save_samples(self._folder / "samples" / f"step-{number:08d}.png", *samples)

    def _score(self, number: int) -> None:
        training, team = self._training, self._training.team
        samples = training.model.batches(self._n, team=team)
        result = score(samples, training.data, team=team, **self._scoring)
        values = (getattr(result, name) for name in SCORES)
        self._rows.append([number, *(math.nan if value is None else value for value in values)])
        if team.leads:
            write_rows(self._folder / "scores.csv", ("step", *SCORES), self._rows, kept=0)

    def _earlier_rows(self) -> list[list[float]]:
        """Scores of steps after the last checkpoint are dropped, as those steps will be redone."""
        path = self._folder / "scores.csv"
        columns = read_columns(path, ("step", *SCORES)).values() if path.is_file() else ()
        rows = [[int(step), *middle, int(n)] for step, *middle, n in zip(*columns, strict=True)]
        return [row for row in rows if row[0] <= len(self._training.history)]
