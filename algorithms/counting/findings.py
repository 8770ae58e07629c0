"""A site's candidates, with all that it will say of those that turn out to be outliers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddfellows.algorithms.counting import explaining, passes
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.outcome import Finding
from oddfellows.algorithms.table import Rows
from oddfellows.mpc.network import Array


def shortlist(rows: Rows, model: Model, top: int) -> passes.Candidates:
    """Keep a site's `top` rows, and the runners-up that show ties and close calls."""
    return passes.most_unusual(rows, model, top + 10 + top // 2)


@dataclass(frozen=True)
class Evidence:
    """It is gathered before the winners are known, so its time says nothing of them."""

    model: Model
    candidates: passes.Candidates
    ranks_alone: Array
    redrawn_ranks: Array | None

    @classmethod
    def gather(
        cls, rows: Rows, model: Model, candidates: passes.Candidates, own_counts: Sequence[Array]
    ) -> Evidence:
        alone = model.with_exact_counts(own_counts)
        ranks = passes.ranks(rows, alone, alone.scores(candidates.codes))
        noisy = model.setting.epsilon is not None
        redrawn = explaining.redrawn_ranks(model, candidates.codes) if noisy else None
        return cls(model, candidates, ranks, redrawn)

    def findings(self, flagged: int) -> list[Finding]:
        """Describe the first `flagged` candidates."""
        codes = {name: column[:flagged] for name, column in self.candidates.codes.items()}
        reasons = explaining.reasons(self.model, codes)
        scores = self.model.shown(self.candidates.scores)
        doubts = np.zeros(flagged, bool)
        if self.redrawn_ranks is not None:
            doubts = explaining.borderline(self.redrawn_ranks, flagged)
        return [
            Finding(
                id=self.candidates.ids[at],
                score=float(scores[at]),
                reasons=reasons[at],
                rank_alone=int(self.ranks_alone[at]),
                borderline=bool(doubts[at]),
            )
            for at in range(flagged)
        ]
