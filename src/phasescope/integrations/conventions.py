"""Embedding a model as its own library does, for `scan` and the callbacks alike.

| Model | Embedding |
|---|---|
| sentence-transformers, dense or sparse | Its `encode`, with its own prompts |
| Two towers for texts and images, as CLIP | Each tower's projected features |
| One tower that pools for itself, as DPR's | That output |
| Any other from Hugging Face | Its last hidden state, pooled. Its head is not run |

Models are told by what they can do, so nothing here imports their libraries.
"""

import inspect
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from PIL import Image
from torch import Tensor

from phasescope.core.criterion import Criterion, Similarity
from phasescope.core.errors import InputError
from phasescope.recording.examples import DOCUMENTS, QUERIES, UNNAMED, Embed

Pooling = Literal["mean", "cls", "last"]

logger = logging.getLogger(__name__)

# As in `encode_query` and `encode_document`: the task, and the names of its prompt in order.
_TASKS = {QUERIES: ("query",), DOCUMENTS: ("document", "passage", "corpus")}
# The classes that pool and project for themselves, and the output that holds the result.
_OWN_OUTPUTS = {
    r"\w+TextModelWithProjection": "text_embeds",
    r"\w+VisionModelWithProjection": "image_embeds",
    r"DPR\w+Encoder|(CLIP|Siglip2?)(Text|Vision)Model|TimmWrapperModel": "pooler_output",
}
NOT_TEXTS = ("label", "labels", "score", "scores", "dataset_name")
_PASS_EMBED = "pass embed=lambda model, batch: ... to pick the embeddings out"


def usual_embed(
    tokenizer: Any = None,
    prompts: str | Mapping[str, str] | None = None,
    *,
    pooling: Pooling | None = None,
) -> dict[str, Embed]:
    """The `embed` functions for queries, for documents, and under "" for other inputs.

    A sentence transformer gives its `encode`, and a model such as CLIP or DPR its own embedding.
    Another model gives the mean of its last hidden state over the tokens, and its head is not run.

    Args:
        tokenizer: Or an image processor, or a processor of both. Sentence transformers need none.
        prompts: Text to put before every input, or a mapping from "queries", "documents" and ""
            to such texts. For a role that is left out, a sentence transformer uses its own prompt.
        pooling: The mean, the first or the last token, in place of the model's own choice.
    """
    roles = (UNNAMED, QUERIES, DOCUMENTS)
    by_role = dict.fromkeys(roles, prompts) if isinstance(prompts, str) else dict(prompts or {})
    if odd := [role for role in by_role if role not in roles]:
        raise InputError(f"there is a prompt for {odd[0]!r}; its key must be one of {roles}")
    if pooling not in (None, *get_args(Pooling)):
        raise InputError(f"the pooling must be one of {get_args(Pooling)}, not {pooling!r}")
    prepare = _Preprocessor(tokenizer)
    return {role: partial(_embed, prepare, pooling, role, by_role.get(role)) for role in roles}


def declared(model: Any, users: Criterion | None = None, *, usual: bool = True) -> Criterion:
    """How the model's embeddings are made, and how it says that they are to be compared.

    Of the user's choices it takes the pooling, and the similarity where the model's is unusable.
    `usual` says whether the embeddings are those of `usual_embed`, and not of a user's function.
    """
    users, choices = users or Criterion(), dict[str, Any]()
    if is_sentence_transformer(model):
        modes = [_mode_of(module) for module in _poolers(model)]
        choices = {
            "similarity": model.similarity_fn_name,
            "pooling": " and ".join(dict.fromkeys(modes)) or None,
            "truncate_dim": getattr(model, "truncate_dim", None),
        }
    elif is_transformer(model) and _plain(model).config.model_type == "dpr":
        choices = {"similarity": "dot", "pooling": "cls"}
    elif has_two_modalities(model):
        choices = {"similarity": "cosine"}
    similarity, chosen = choices.pop("similarity", None), {"pooling": users.pooling}
    if similarity not in (None, *get_args(Similarity)):
        if users.similarity is None:
            raise InputError(
                f"the model compares its embeddings by {similarity}, which phasescope cannot; "
                "choose the nearest with --similarity (similarity= in Python)"
            )
        similarity, chosen["similarity"] = None, users.similarity
    own = Criterion.by("model", similarity=similarity, **choices if usual else {})
    takes_mean = usual and is_transformer(model) and not _pools_for_itself(model)
    can_pool = takes_mean or (usual and bool(_poolers(model)))
    if users.pooling not in (None, own.pooling) and not can_pool:
        raise InputError(
            f"{type(model).__name__ if usual else 'your own function'} does its own pooling; "
            "leave out --pooling (pooling= in Python)"
        )
    default = Criterion.by("default", pooling="mean" if takes_mean else None)
    return Criterion.by("user", **chosen).over(own).over(default)


def trainer_prompts(prompts: Any, data: Any) -> str | dict[str, str] | None:
    """Turn a sentence-transformers trainer's prompts, by column and by dataset, into ones by role.

    The library's losses take a dataset's first column for queries and its second for documents.
    None leaves the model's own.
    """
    if not prompts or isinstance(prompts, str):
        return prompts or None

    def by_role(own: Any, dataset: Any) -> dict[str, str]:
        columns = [c for c in getattr(dataset, "column_names", None) or () if c not in NOT_TEXTS]
        texts = [own if isinstance(own, str) else own.get(c, "") for c in columns[:2]]
        return {UNNAMED: texts[0], QUERIES: texts[0], DOCUMENTS: texts[-1]} if texts else {}

    datasets = data if isinstance(data, Mapping) else {None: data}
    found = [by_role(prompts.get(name, prompts), datasets[name]) for name in datasets]
    if found and found[0] and all(each == found[0] for each in found):
        return found[0]
    logger.warning(
        "phasescope cannot tell which of the trainer's prompts suit the probe, and uses the "
        "model's own. To choose, pass embed=phasescope.integrations.usual_embed(prompts=...)."
    )
    return None


def is_sentence_transformer(model: Any) -> bool:
    return hasattr(model, "encode") and hasattr(model, "prompts")


def is_transformer(model: Any) -> bool:
    """Whether it is one of Hugging Face's models, with or without an adapter."""
    return hasattr(model, "main_input_name") and hasattr(model, "config")


def has_two_modalities(model: Any) -> bool:
    return hasattr(model, "get_text_features") and hasattr(model, "get_image_features")


def most_tokens(model: Any) -> int | None:
    """How many tokens a Hugging Face model has positions for, if it has a limit."""
    for name, table in model.named_modules():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            return table.num_embeddings - table.padding_idx - 1  # RoBERTa counts from its padding.
    config = getattr(model.config, "text_config", None) or model.config
    return max(getattr(config, "max_position_embeddings", None) or 0, 0) or None


def opened(image: Any) -> Any:
    """A file as torchvision's ImageFolder opens it, since the model was most likely trained so."""
    if not isinstance(image, Path):
        return image
    with Image.open(image) as picture:
        return picture.convert("RGB")


class _Preprocessor:
    """Uses a copy of a tokenizer, since one remembers its last padding, and checkpoints keep it."""

    def __init__(self, given: Any) -> None:
        self._given, self._copy = given, None

    def __call__(self, batch: list[Any], model: Any) -> Any:
        if (given := self._given) is None:
            raise InputError("to embed these, give the Trainer a processing_class, or pass embed=")
        if isinstance(batch[0], Image.Image):
            return getattr(given, "image_processor", given)(images=batch, return_tensors="pt")
        tokenizer = getattr(given, "tokenizer", given)
        if not isinstance(batch[0], str) or not hasattr(tokenizer, "pad_token"):
            return given(batch, padding=True, truncation=True, return_tensors="pt")
        own = self._copy = self._copy or deepcopy(tokenizer)
        own.pad_token = own.pad_token or own.eos_token or own.convert_ids_to_tokens(0)
        own.padding_side = "right"  # Or a text's positions would depend on the others in its batch.
        padding: bool | str = True
        if is_transformer(model):
            own.model_max_length = min(own.model_max_length, most_tokens(model) or float("inf"))
            if _plain(model).config.model_type.startswith("siglip"):
                padding = "max_length"  # It takes the last position, be that padding or not.
        return own(batch, padding=padding, truncation=True, return_tensors="pt")


def _embed(
    prepare: _Preprocessor,
    pooling: Pooling | None,
    role: str,
    prompt: str | None,
    model: Any,
    batch: Any,
) -> Any:
    if not isinstance(batch, Mapping) and not torch.is_tensor(batch):
        batch = list(map(opened, batch))
        if is_sentence_transformer(model):
            return _encode(model, batch, role, prompt, pooling)
        batch = [prompt + text for text in batch] if prompt and isinstance(batch[0], str) else batch
        if hasattr(model, "encode"):
            return model.encode(batch, convert_to_tensor=True, show_progress_bar=False)
        batch = prepare(batch, model)
    if not is_transformer(model):
        return model(**batch) if isinstance(batch, Mapping) else model(batch)
    inputs, plain = _inputs_of(model, batch), _plain(model)
    if has_two_modalities(plain):
        if "pixel_values" in inputs and "input_ids" in inputs:
            raise InputError("give texts and images apart, as the probe's queries and documents")
        tower = plain.get_text_features if "input_ids" in inputs else plain.get_image_features
        features = tower(**inputs)
        return getattr(features, "pooler_output", features)
    if output := _own_output(plain):
        return getattr(plain(**inputs), output)
    with _unmasked(plain.config):
        tokens = _token_states(model, inputs).float()
    mask = inputs.get("attention_mask", torch.ones_like(tokens[..., 0]))
    if mask.shape[1] != tokens.shape[1]:
        raise InputError(f"{type(model).__name__} does not give one state a token; {_PASS_EMBED}")
    return _pooled(tokens, mask, pooling)


def _encode(
    model: Any, inputs: list[Any], role: str, prompt: str | None, pooling: Pooling | None
) -> Any:
    """Avoids the inference mode of `encode`, whose cached tensors would break a backward pass."""
    options: dict[str, Any] = {"convert_to_tensor": True, "show_progress_bar": False}
    if role in _TASKS:
        own = (model.prompts[name] for name in _TASKS[role] if name in model.prompts)
        prompt = next(own, None) if prompt is None else prompt
        if hasattr(model, "encode_query"):
            options["task"] = _TASKS[role][0]
    with ExitStack() as hooks:
        for pooler in _poolers(model) if pooling else ():
            mode = "lasttoken" if pooling == "last" else pooling
            other = type(pooler)(1, pooling_mode=mode, include_prompt=pooler.include_prompt)
            hooks.enter_context(pooler.register_forward_hook(partial(_pool_again, other)))
        return inspect.unwrap(type(model).encode)(model, inputs, prompt=prompt, **options)


def _pool_again(pooler: Any, module: Any, arguments: Any, features: Any) -> Any:
    return pooler(features)


def _poolers(model: Any) -> list[Any]:
    modules = model.modules() if is_sentence_transformer(model) else ()
    return [module for module in modules if type(module).__name__ == "Pooling"]


def _mode_of(pooler: Any) -> str:
    mode = getattr(pooler, "pooling_mode", None) or pooler.get_pooling_mode_str()
    return (mode if isinstance(mode, str) else "+".join(mode)).replace("lasttoken", "last")


def _plain(model: Any) -> Any:
    """The model within PEFT's wrapper. Adapters that lie in its layers stay in them."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _own_output(model: Any) -> str | None:
    kinds = [kind.__name__ for kind in type(model).__mro__]
    known = (out for name, out in _OWN_OUTPUTS.items() for k in kinds if re.fullmatch(name, k))
    return next(known, None)


def _pools_for_itself(model: Any) -> bool:
    return has_two_modalities(model) or _own_output(_plain(model)) is not None


def _inputs_of(model: Any, batch: Any) -> dict[str, Tensor]:
    if not isinstance(batch, Mapping):
        are_pixels = has_two_modalities(model) and batch.is_floating_point()
        batch = {"pixel_values" if are_pixels else model.main_input_name: batch}
    named = {
        name: torch.as_tensor(batch[name]) for name in batch if name not in ("label", "labels")
    }
    return {
        name: value.to(model.device, model.dtype if value.is_floating_point() else None)
        for name, value in named.items()
    }


@contextmanager
def _unmasked(config: Any) -> Iterator[None]:
    """A masked autoencoder drops random patches even in evaluation mode."""
    with ExitStack() as undo:
        if ratio := getattr(config, "mask_ratio", None):
            undo.callback(setattr, config, "mask_ratio", ratio)
            config.mask_ratio = 0.0
        yield


def _token_states(model: Any, inputs: dict[str, Tensor]) -> Tensor:
    """The last hidden state, B×tokens×d, from as little of the model as gives it."""
    plain = _plain(model)
    # A learnt prompt is added by the wrapper, as extra tokens before the text's own.
    prompted = getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False)
    states = None
    if not prompted:
        body = plain.get_encoder() if plain.config.is_encoder_decoder else plain.base_model
        output = body(**inputs, **_accepted(body, use_cache=False))
        states = getattr(output, "last_hidden_state", None)
    if states is None:
        output = model(**inputs, **_accepted(plain, logits_to_keep=1), output_hidden_states=True)
        states = (getattr(output, "hidden_states", None) or [None])[-1]
    if states is None or states.ndim not in (3, 4):
        raise InputError(f"{type(model).__name__} gives no state for each token; {_PASS_EMBED}")
    if states.ndim == 4:  # The places of a convolutional network's B×C×H×W are its tokens.
        return states.flatten(2).transpose(1, 2)
    return states[:, -inputs["input_ids"].shape[1] :] if prompted else states


def _accepted(model: Any, **options: Any) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    return {name: value for name, value in options.items() if name in parameters}


def _pooled(tokens: Tensor, mask: Tensor, pooling: Pooling | None) -> Tensor:
    """B×d from B×tokens×d, over the tokens that the mask keeps, on whichever side they lie."""
    if pooling in (None, "mean"):
        return (tokens * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)
    counts = mask.long().cumsum(dim=1)
    places = (counts if pooling == "last" else counts.clamp(max=1)).argmax(dim=1)
    return tokens[torch.arange(len(tokens)), places]
