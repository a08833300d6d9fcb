"""Right and wrong answers to lab 12, written by a model from the handout alone."""

import math

import numpy as np
import torch

# Answers on which the check gives the wrong verdict, and why.
MISJUDGED = {
    "ring_all_reduce__wrong_not_to_the_next_worker": "`send` does not say who receives",
    "first_items__wrong_in_single_precision": "it is wrong only by rare rounding",
}


def loss_to_backpropagate(losses, batch_size, workers):
    return losses.sum() * workers / batch_size


def first_items(n, workers):
    return torch.arange(workers) * n // workers


def ring_all_reduce(tensors, send):
    w = len(tensors)
    pieces = [tensor.tensor_split(w) for tensor in tensors]
    for turn in range(w - 1):
        for r in range(w):
            i = (r - turn) % w
            pieces[(r + 1) % w][i].add_(send(r, pieces[r][i]))
    for turn in range(w - 1):
        for r in range(w):
            i = (r + 1 - turn) % w
            pieces[(r + 1) % w][i].copy_(send(r, pieces[r][i]))


def ring_all_reduce__right_piece_by_piece(tensors, send):
    w, n = len(tensors), len(tensors[0])
    for i in range(w):
        part = slice(n * i // w, n * (i + 1) // w)
        for hop in range(2 * w - 2):
            r = (i + hop) % w
            arrived = send(r, tensors[r][part])
            if hop < w - 1:
                tensors[(r + 1) % w][part] += arrived
            else:
                tensors[(r + 1) % w][part] = arrived
    return tensors


def ring_all_reduce__wrong_whole_tensors(tensors, send):
    w = len(tensors)
    for r in range(w - 1):
        tensors[r + 1] += send(r, tensors[r])
    for r in range(-1, w - 2):
        tensors[r + 1].copy_(send(r % w, tensors[r]))


def ring_all_reduce__wrong_second_lap_starts_alike(tensors, send):
    w = len(tensors)
    pieces = [tensor.tensor_split(w) for tensor in tensors]
    for receive in (torch.Tensor.add_, torch.Tensor.copy_):
        for turn in range(w - 1):
            for r in range(w):
                i = (r - turn) % w
                receive(pieces[(r + 1) % w][i], send(r, pieces[r][i]))


def ring_all_reduce__wrong_not_to_the_next_worker(tensors, send):
    w = len(tensors)
    pieces = [tensor.tensor_split(w) for tensor in tensors]
    for owner in range(w):
        others = [r for r in range(w) if r != owner]
        for r in others:
            pieces[owner][owner].add_(send(r, pieces[r][owner]))
        for r in others:
            pieces[r][owner].copy_(send(owner, pieces[owner][owner]))


def _share(batch, rank, workers):
    return batch[len(batch) * rank // workers : len(batch) * (rank + 1) // workers]


def parallel_step(network, optimiser, losses_of, batch, rank, workers, all_reduce):
    optimiser.zero_grad()
    loss = losses_of(network, _share(batch, rank, workers)).sum() / len(batch)
    loss.backward()
    for p in network.parameters():
        all_reduce(p.grad)
    optimiser.step()
    total = loss.detach()
    all_reduce(total)
    return total.item()


def parallel_step__right_one_bucket(network, optimiser, losses_of, batch, rank, workers, reduce):
    weights = list(network.parameters())
    total = losses_of(network, batch[rank::workers]).sum()
    grads = torch.autograd.grad(total, weights)
    bucket = torch.cat([g.flatten() for g in grads] + [total.detach()[None]])
    reduce(bucket)
    *parts, mean = (bucket / len(batch)).split([p.numel() for p in weights] + [1])
    for p, part in zip(weights, parts, strict=True):
        p.grad = part.view_as(p)
    optimiser.step()
    return float(mean)


def parallel_step__wrong_old_gradients(network, optimiser, losses_of, batch, rank, workers, reduce):
    losses = losses_of(network, batch.tensor_split(workers)[rank])
    loss = loss_to_backpropagate(losses, len(batch), workers)
    loss.backward()
    for p in network.parameters():
        reduce(p.grad)
        p.grad /= workers
    optimiser.step()
    optimiser.zero_grad()
    reduce(loss)
    return loss.item() / workers


def parallel_step__wrong_exercise_1_with_sum(network, optimiser, losses_of, batch, r, w, reduce):
    optimiser.zero_grad()
    loss = loss_to_backpropagate(losses_of(network, _share(batch, r, w)), len(batch), w)
    loss.backward()
    for p in network.parameters():
        reduce(p.grad)
    optimiser.step()
    total = loss.detach()
    reduce(total)
    return total.item() / w


def parallel_step__wrong_own_loss_returned(network, optimiser, losses_of, batch, r, w, reduce):
    optimiser.zero_grad()
    losses = losses_of(network, _share(batch, r, w))
    (losses.sum() / len(batch)).backward()
    for p in network.parameters():
        reduce(p.grad)
    optimiser.step()
    return losses.mean().item()


def parallel_step__wrong_assigns_result(network, optimiser, losses_of, batch, r, w, reduce):
    optimiser.zero_grad()
    loss = losses_of(network, _share(batch, r, w)).sum() / len(batch)
    loss.backward()
    for p in network.parameters():
        p.grad = reduce(p.grad)
    optimiser.step()
    total = loss.detach()
    reduce(total)
    return total.item()


def steps_per_epoch(items, at_once, workers, passes):
    return items / (at_once * workers * passes)


def mended_noise(first, n, seed):
    stream = torch.Generator().manual_seed(seed)
    return torch.randn(first + n, 1, 28, 28, generator=stream)[first:]


def mended_noise__right_numpy_streams(first, n, seed):
    streams = [np.random.default_rng([seed, i]) for i in range(first, first + n)]
    return torch.tensor(np.stack([s.standard_normal((1, 28, 28)) for s in streams])).float()


def mended_noise__right_seed_for_each(first, n, seed):
    streams = [torch.Generator().manual_seed(seed * 1_000_003 + i) for i in range(first, first + n)]
    return torch.stack([torch.randn(1, 28, 28, generator=s) for s in streams])


def mended_noise__wrong_seed_for_each_worker(first, n, seed):
    return torch.randn(n, 1, 28, 28, generator=torch.Generator().manual_seed(seed + first))


def mended_noise__wrong_seeds_overlap(first, n, seed):
    streams = [torch.Generator().manual_seed(seed + i) for i in range(first, first + n)]
    return torch.stack([torch.randn(1, 28, 28, generator=s) for s in streams])


def mended_noise__wrong_seed_times_number(first, n, seed):
    streams = [torch.Generator().manual_seed(seed * (i + 1)) for i in range(first, first + n)]
    return torch.stack([torch.randn(1, 28, 28, generator=s) for s in streams])


def loss_to_backpropagate__right_by_fair_share(losses, batch_size, workers):
    return torch.sum(losses / (batch_size / workers))


def loss_to_backpropagate__right_by_weights(mine, n, w):
    return torch.dot(mine, torch.full_like(mine, w / n))


def loss_to_backpropagate__right_by_loop(losses, batch_size, workers):
    total = losses[:0].sum()
    for loss in losses:
        total = total + workers * loss
    return total / batch_size


def loss_to_backpropagate__wrong_whole_share(losses, batch_size, workers):
    return losses.sum() / (batch_size // workers)


def loss_to_backpropagate__wrong_two_workers(losses, batch_size, workers):
    return 2 * losses.sum() / batch_size


def loss_to_backpropagate__wrong_rebuilt_as_a_leaf(losses, batch_size, workers):
    return torch.tensor(losses.sum().item() * workers / batch_size, requires_grad=True)


def first_items__right_by_list(n, workers):
    return torch.tensor([n * r // workers for r in range(workers)])


def first_items__right_by_loop(count, w):
    out = torch.zeros(w, dtype=torch.long)
    each, spare = divmod(count, w)
    for r in range(w):
        out[r] = each * r + math.floor(spare * r / w)
    return out


def first_items__right_in_numpy(n, workers):
    return torch.from_numpy(np.floor(np.arange(workers) * float(n) / workers).astype(np.int64))


def first_items__wrong_spare_items_last(n, workers):
    rank = torch.arange(workers)
    return rank * (n // workers) + (rank - workers + n % workers).clamp(min=0)


def first_items__wrong_in_single_precision(n, workers):
    # Rounding leaves some products just short of a whole number, as when n is 62 and workers is 14.
    return (torch.arange(workers) * (n / workers)).long()


def first_items__wrong_without_repeats(n, workers):
    return (n * torch.arange(workers) // workers).unique()


def steps_per_epoch__right_by_dividing_in_turn(items, at_once, workers, passes):
    return items / workers / at_once / passes


def steps_per_epoch__right_as_a_tensor(n, micro, gpus, accumulation):
    return n / torch.tensor([micro, gpus, accumulation]).prod()


def steps_per_epoch__right_by_divmod(items, at_once, workers, passes):
    batch = math.prod([at_once, workers, passes])
    whole, left = divmod(items, batch)
    return whole + left / batch


def steps_per_epoch__wrong_at_least_one(items, at_once, workers, passes):
    return max(1.0, items / (at_once * workers * passes))


def steps_per_epoch__wrong_whole_items_for_each_worker(items, at_once, workers, passes):
    return items // workers / (at_once * passes)


def steps_per_epoch__wrong_to_two_decimals(items, at_once, workers, passes):
    return round(items / (at_once * workers * passes), 2)
