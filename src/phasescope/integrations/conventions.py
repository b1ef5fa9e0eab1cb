"""The usual embedding of a sentence transformer, or of any other Hugging Face model."""

import inspect
import logging
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch

from phasescope.core.errors import InputError, import_extra
from phasescope.recording.examples import DOCUMENTS, QUERIES, UNNAMED, Embed

transformers = import_extra("transformers", extra="huggingface")
logger = logging.getLogger(__name__)

# As in `encode_query` and `encode_document`: the task, and the names of its prompt in order.
_TASKS = {QUERIES: ("query",), DOCUMENTS: ("document", "passage", "corpus")}
_NOT_TEXTS = ("label", "labels", "score", "scores", "dataset_name")
_PASS_EMBED = "pass embed=lambda model, batch: ... to pick the embeddings out"


def usual_embed(
    tokenizer: Any = None, prompts: str | Mapping[str, str] | None = None
) -> dict[str, Embed]:
    """The `embed` functions for queries, for documents, and under "" for other inputs.

    A sentence transformer gives its `encode`. Another model gives the mean of its last hidden
    state over the tokens, and its head is not run.

    Args:
        tokenizer: Needed for texts, unless the model is a sentence transformer.
        prompts: Text to put before every input, or a mapping from "queries", "documents" and ""
            to such texts. For a role that is left out, a sentence transformer uses its own prompt.
    """
    roles = (UNNAMED, QUERIES, DOCUMENTS)
    by_role = dict.fromkeys(roles, prompts) if isinstance(prompts, str) else dict(prompts or {})
    if odd := [role for role in by_role if role not in roles]:
        raise InputError(f"there is a prompt for {odd[0]!r}; its key must be one of {roles}")
    own = _OwnTokenizer(tokenizer)
    return {role: partial(_embed, own, role, by_role.get(role)) for role in roles}


def trainer_prompts(prompts: Any, data: Any) -> str | dict[str, str] | None:
    """Turn prompts by column and by dataset into prompts by role. None leaves the model's own.

    The library's losses take a dataset's first column for queries and its second for documents.
    """
    if not prompts or isinstance(prompts, str):
        return prompts or None
    datasets = data if isinstance(data, Mapping) else {None: data}
    found = [_by_role(prompts.get(name, prompts), datasets[name]) for name in datasets]
    if found and found[0] and all(each == found[0] for each in found):
        return found[0]
    logger.warning(
        "phasescope cannot tell which of the trainer's prompts suit the probe, and uses the "
        "model's own. To choose, pass embed=phasescope.integrations.usual_embed(prompts=...)."
    )
    return None


def _by_role(prompts: Any, dataset: Any) -> dict[str, str]:
    columns = [c for c in getattr(dataset, "column_names", None) or () if c not in _NOT_TEXTS]
    texts = [prompts if isinstance(prompts, str) else prompts.get(c, "") for c in columns[:2]]
    return {UNNAMED: texts[0], QUERIES: texts[0], DOCUMENTS: texts[-1]} if texts else {}


class _OwnTokenizer:
    """Uses a copy, since a tokenizer remembers its last padding and saves it in checkpoints."""

    def __init__(self, tokenizer: Any) -> None:
        self._given, self._copy = tokenizer, None

    def __call__(self, batch: list[Any], model: Any) -> Any:
        if self._given is None:
            raise InputError("to embed texts, give the Trainer a processing_class, or pass embed=")
        tokenizer = getattr(self._given, "tokenizer", self._given)
        if not isinstance(batch[0], str) or not hasattr(tokenizer, "pad_token"):
            return self._given(batch, padding=True, truncation=True, return_tensors="pt")
        own = self._copy = self._copy or deepcopy(tokenizer)
        own.pad_token = own.pad_token or own.eos_token or own.convert_ids_to_tokens(0)
        own.padding_side = "right"  # Or a text's positions would depend on the others in its batch.
        positions = getattr(getattr(model, "config", None), "max_position_embeddings", None)
        if positions and positions > 0:
            own.model_max_length = min(own.model_max_length, positions)
        return own(batch, padding=True, truncation=True, return_tensors="pt")


def _embed(tokenize: _OwnTokenizer, role: str, prompt: str | None, model: Any, batch: Any) -> Any:
    if not isinstance(batch, Mapping) and not torch.is_tensor(batch):
        if hasattr(model, "encode") and hasattr(model, "prompts"):
            return _encode(model, list(batch), role, prompt)
        batch = [prompt + text for text in batch] if prompt else list(batch)
        if hasattr(model, "encode"):
            return model.encode(batch, convert_to_tensor=True, show_progress_bar=False)
        batch = tokenize(batch, model)
    if not isinstance(model, transformers.PreTrainedModel) and not hasattr(model, "peft_config"):
        return model(**batch) if isinstance(batch, Mapping) else model(batch)
    named = batch if isinstance(batch, Mapping) else {model.main_input_name: batch}
    inputs = {
        name: torch.as_tensor(named[name], device=model.device)
        for name in named
        if name not in ("label", "labels")
    }
    tokens = _token_states(model, inputs).float()
    mask = inputs.get("attention_mask", torch.ones_like(tokens[..., 0]))[..., None]
    if mask.shape[1] != tokens.shape[1]:
        raise InputError(f"{type(model).__name__} does not give one state a token; {_PASS_EMBED}")
    return (tokens * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)


def _encode(model: Any, texts: list[Any], role: str, prompt: str | None) -> Any:
    """Avoids the inference mode of `encode`, whose cached tensors would break a backward pass."""
    options: dict[str, Any] = {"convert_to_tensor": True, "show_progress_bar": False}
    if role in _TASKS:
        own = (model.prompts[name] for name in _TASKS[role] if name in model.prompts)
        prompt = next(own, None) if prompt is None else prompt
        if hasattr(model, "encode_query"):
            options["task"] = _TASKS[role][0]
    encode = inspect.unwrap(type(model).encode)
    return encode(model, texts, prompt=prompt, **options)


def _token_states(model: Any, inputs: dict[str, Any]) -> Any:
    """The last hidden state, B×tokens×d, from as little of the model as gives it."""
    plain = model.get_base_model() if hasattr(model, "get_base_model") else model
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        # The learnt prompt is added by the wrapper, as extra tokens before the text's own.
        spare = _accepted(plain, logits_to_keep=1)
        states = _last_hidden(model, model(**inputs, **spare, output_hidden_states=True))
        return states[:, -inputs["input_ids"].shape[1] :]
    body = plain.get_encoder() if plain.config.is_encoder_decoder else plain.base_model
    output = body(**inputs, **_accepted(body, use_cache=False))
    if getattr(getattr(output, "last_hidden_state", None), "ndim", 0) == 3:
        return output.last_hidden_state
    spare = _accepted(plain, logits_to_keep=1)
    return _last_hidden(model, model(**inputs, **spare, output_hidden_states=True))


def _accepted(model: Any, **options: Any) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    return {name: value for name, value in options.items() if name in parameters}


def _last_hidden(model: Any, output: Any) -> Any:
    states = getattr(output, "hidden_states", None)
    if not states or states[-1].ndim != 3:
        name = type(model).__name__
        raise InputError(f"{name} gives no hidden state for each token; {_PASS_EMBED}")
    return states[-1]
