"""What a run starts from: its own checkpoint, another model's weights, or nothing."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from gentools._seeds import derive_seed, seeded
from gentools.data import Dataset
from gentools.data.lines import spelled_like
from gentools.data.subsets import shuffled_rows
from gentools.data.toys import is_toy
from gentools.diffusion.conditions import ANY_CLASS
from gentools.models.presets import PRESETS
from gentools.objectives import Diffusion
from gentools.objectives.table import OBJECTIVES, arguments_for
from gentools.parallel import Team
from gentools.runs.folder import FORMAT, Run
from gentools.runs.weights import freeze, frozen_names
from gentools.training.ema import EMA
from gentools.training.gradients import Gradients
from gentools.training.loader import Loader
from gentools.training.memory import resident
from gentools.training.optimiser import make_optimisers, own_optimiser
from gentools.training.settings import (
    OWN,
    Settings,
    can_clip,
    for_new_run,
    for_resumed_run,
    require_used,
)
from gentools.training.setup.config import RunConfig
from gentools.training.setup.hardware import layout_for, protect_norms
from gentools.training.setup.inheriting import Parent, betas_of, inherit_weights, parent_of
from gentools.training.step import TrainState
from gentools.training.text import Tokeniser
from gentools.training.validation import try_out, works_channels_last


def configure(
    data: Dataset,
    chosen: Mapping[str, Any],
    own: Mapping[str, Any],
    run: Run | None,
    device: torch.device,
    precision: torch.dtype,
    team: Team,
) -> RunConfig:
    """That of the run in the folder, if there is one, and otherwise a new one."""
    stored = team.on_main(lambda: RunConfig.read(run) if run and not run.is_new() else None)
    if run and stored:
        config = _resumed_config(stored, run, data, chosen, own)
    else:
        config = _new_config(data, chosen, own, device, precision)
    if config.settings.batch_size < team.world_size:
        raise ValueError(f"{team.world_size} processes need a batch size of at least as many")
    return config


def start(
    config: RunConfig,
    chosen: Mapping[str, Any],
    own: Mapping[str, Any],
    checkpoint: dict[str, Any],
    feed: Loader,
    precision: torch.dtype,
    team: Team,
    compile: bool,
) -> tuple[RunConfig, TrainState]:
    """Build the parts and try them. The config comes back with what that has shown."""
    s, device, batch = config.settings, feed.device, feed.batch(feed.rows[[0, -1]])
    with seeded(derive_seed(s.seed, "weights", 0), device):
        objective, network = config.make_objective(own)
        if config.make_model(objective).guidable and "label" in batch:
            batch["label"] = torch.tensor([ANY_CLASS, max(config.classes)], device=device)
        try_out(objective.to(device), batch)
        # Only diffusion is sure to call its network in no other way than the trial does.
        channels_last = not own or (
            isinstance(objective, Diffusion) and works_channels_last(objective, batch)
        )
    if not checkpoint:
        _prepare_network(network, s)
    if team.world_size > 1:  # each process may have been handed weights of its own
        weights = team.on_main(lambda: {k: v.cpu() for k, v in network.state_dict().items()})
        network.load_state_dict(weights)
    network.to(memory_format=layout_for(device, channels_last=channels_last))
    protect_norms(network, device)

    if s.optimiser == OWN:
        mine = own_optimiser(config.part("optimiser", own), network, s.lr, impose="lr" in chosen)
        optimisers = {"optimiser": mine}
        s = s if checkpoint else s.model_copy(update={"lr": mine.param_groups[0]["lr"]})
    else:
        kind = "adamw" if checkpoint and "muon" not in checkpoint else s.optimiser
        optimisers = make_optimisers(network, kind, s.lr, s.weight_decay)

    ema = EMA(network, s.ema, decay=s.ema_decay, gamma=s.ema_gamma)
    # CUDA graphs launch a whole pass at once, but each replay overwrites the last gradients.
    graphs = device.type == "cuda" and team.world_size == s.accumulate == 1
    mode = None if not compile else "reduce-overhead" if graphs else "default"
    state = TrainState(
        objective=objective,
        network=network,
        averaged=deepcopy(objective, {id(network): ema.network}).eval(),
        gradients=Gradients(objective, team, compile=mode, foreign=bool(own)),
        optimisers=optimisers,
        scaler=torch.GradScaler(device.type, enabled=precision == torch.float16),
        ema=ema,
        settings=s,
        device=device,
        precision=precision,
        team=team,
    )
    if checkpoint:
        state.load_state_dict(checkpoint)
    return config.model_copy(update={"settings": s, "channels_last": channels_last}), state


def _new_config(
    data: Dataset,
    chosen: Mapping[str, Any],
    own: Mapping[str, Any],
    device: torch.device,
    precision: torch.dtype,
) -> RunConfig:
    parent = parent_of(chosen.get("init"))
    name = chosen.get("objective", parent.settings.get("objective", "diffusion"))
    objective = own.get("objective", OBJECTIVES.get(name))
    model = getattr(getattr(objective, "func", objective), "default_model", None) or parent.preset
    given = ({"model": model} if model else {}) | parent.settings | dict(chosen)
    if name == "distil":
        given |= parent.as_teacher(data, chosen.get("teacher_guidance"))
    if "clip_x0" not in chosen and not can_clip(given.get("target"), data):
        given.pop("clip_x0", None)
    if objective is not None and "network" not in arguments_for(objective):
        given["model"] = OWN

    s = for_new_run(given, data, device, precision)
    require_used(s, chosen, own)
    if s.strict and parent.config and parent.config.alphabet != data.alphabet:
        raise ValueError(f"{s.init} has another alphabet than {data.name}, and strict is on")
    told = parent.settings or {"schedule", "target", "objective"} & chosen.keys()
    if "model" in own and not told:
        _warn_if_pretrained(own["model"])
    same = {name for name, old in parent.settings.items() if old == getattr(s, name)} - own.keys()
    betas = parent.betas if "schedule" in same else betas_of(own.get("schedule"))
    network = parent.network if "model" in same else PRESETS.get(s.model, {"kind": OWN})
    tokeniser = _tokeniser(data, s, network, parent)
    config = RunConfig.describe(data, s, network, betas, tokeniser)
    if not (s.lora or s.control) or parent.classes is None:
        return config
    if parent.classes and (new := {*config.classes} - {*parent.classes}):
        raise ValueError(f"{s.init} stays frozen, and so cannot learn the new class {min(new)}")
    return config.model_copy(update={"classes": parent.classes, "class_names": parent.class_names})


def _tokeniser(
    data: Dataset, s: Settings, network: Mapping[str, Any], parent: Parent
) -> Tokeniser | None:
    """Only a DiT gets one. A network of the user's own is given the captions' bytes."""
    captions, inherited = data.captions if s.conditional else None, parent.tokeniser
    if network["kind"] == "dit" and inherited:
        if inherited.encoder != s.text_encoder:
            raise ValueError(f"{s.init} reads with the text encoder {inherited.encoder!r}")
        return inherited.extended(captions or [])
    if network["kind"] == "dit" and captions and not (parent.network and s.strict):
        return Tokeniser(encoder=s.text_encoder).extended(captions)
    if s.text_encoder != "learned":
        raise ValueError("a text encoder needs captions, and the model dit-small")
    if captions and network["kind"] != OWN:
        said = f"{s.init or s.model} reads no captions, so they are not used; a new dit-small would"
        warnings.warn(said, stacklevel=5)
    return None


def _resumed_config(
    stored: RunConfig, run: Run, data: Dataset, chosen: Mapping[str, Any], own: Mapping[str, Any]
) -> RunConfig:
    same = stored.shape == data.shape and data.contains(stored.fingerprint)
    if not (same or is_toy(data, stored.data)):
        crop = f", with the crop {stored.crop!r}" if stored.crop != data.crop else ""
        raise ValueError(
            f"{run.folder} was trained on other data: {stored.data}, of shape {stored.shape}{crop}."
            "\nGive it the same data, or train into a new folder."
        )
    settings = for_resumed_run(chosen, stored.settings)
    if "schedule" in own and betas_of(own.get("schedule")) != stored.betas:
        raise ValueError(f"{run.folder} was started with other betas; use a new folder")
    return stored.model_copy(update={"format": FORMAT, "settings": settings})


def _warn_if_pretrained(network: object) -> None:
    layers = network.modules() if isinstance(network, nn.Module) else ()
    if any(getattr(getattr(layer, "config", None), "_name_or_path", "") for layer in layers):
        warnings.warn(
            "this network was trained with a schedule and a target of its own, and now gets "
            "cosine and v. To keep its own, give init=its pipeline, or schedule=its scheduler.",
            stacklevel=4,
        )


def _prepare_network(network: nn.Module, settings: Settings) -> None:
    """Load and freeze what the settings say, before the first step."""
    if settings.init is not None:
        inherit_weights(network, settings.init, settings)
    if settings.freeze:
        freeze(network, *settings.freeze.replace(",", " ").split())
        if len(frozen_names(network)) == len(list(network.parameters())):
            raise ValueError(f"freezing {settings.freeze!r} leaves nothing to train")


def make_feeds(
    data: Dataset, held_out: Dataset | None, config: RunConfig, device: torch.device
) -> tuple[Loader, Loader | None]:
    """The items to learn from, and any to validate on: `held_out`, or else some of `data`."""
    s, rows = config.settings, shuffled_rows(data, seed=0).flip(0)
    shown = {*config.conditions, *["label"] * bool(config.classes)}
    if tokeniser := config.tokeniser:
        data, held_out = tokeniser.applied_to(data), held_out and tokeniser.applied_to(held_out)

    def feed(source: Dataset, rows: torch.Tensor) -> Loader:
        return Loader(source, rows, device, shown=shown, seed=s.seed)

    training = feed(resident(data, device), rows[s.validation :].sort().values)
    if held_out is None:
        return training, feed(training.data, rows[: s.validation]) if s.validation else None

    held_out = spelled_like(held_out, data) if data.alphabet else held_out
    validation = feed(held_out, torch.arange(len(held_out)))
    ours, theirs = (
        {name: tuple(rows.shape[1:]) for name, rows in each.batch(each.rows[:1]).items()}
        for each in (training, validation)
    )
    if (data.kind, ours) != (held_out.kind, theirs):
        raise ValueError(f"validation needs {data.kind} like {ours}; {held_out.name} has {theirs}")
    renamed = data.class_names and held_out.class_names not in ((), data.class_names)
    if config.classes and (renamed or {*held_out.classes} - {*data.classes}):
        raise ValueError(f"{held_out.name} has other classes than {data.name}")
    return training, validation
