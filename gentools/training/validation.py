"""The loss on held-out items."""

import math

from gentools._seeds import derive_seed, seeded
from gentools.objectives import Objective
from gentools.parallel import Team
from gentools.training.loader import Loader
from gentools.training.losses import summed_losses

# The noise depends on how the items are batched. So this is fixed, and not the run's batch size.
VALUES_PER_BATCH = 2**15


def validation_loss(objective: Objective, loader: Loader, team: Team) -> float:
    """The mean loss of the loader's items, with the same noise every time and in every run."""
    batch_size = math.ceil(VALUES_PER_BATCH / math.prod(loader.data.shape))
    batches = loader.rows.split(batch_size)
    total = 0.0
    for index in team.share(len(batches)):
        with seeded(derive_seed(0, "validation", index), loader.device):
            total += sum(summed_losses(objective, loader.batch(batches[index])).values())
    return sum(team.gather(total)) / len(loader.rows)
