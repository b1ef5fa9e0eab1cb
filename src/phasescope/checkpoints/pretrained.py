"""Loading sentence-transformers and Hugging Face models whole, PEFT adapters among them.

No code that comes with a model is run. These libraries fill in what a checkpoint lacks with random
weights or an empty vocabulary, and at most warn. Here that is an error.
"""

import json
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from phasescope.checkpoints.series import Source
from phasescope.core.checkpoint import MODEL_MARKERS
from phasescope.core.errors import InputError, import_extra

VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "tokenizer.model", "spiece.model",
                "sentencepiece.bpe.model")  # fmt: skip
IMAGE_SETTINGS = ("preprocessor_config.json", "processor_config.json")

_OWN_CODE = "it needs code of its own, which scan never runs; load it yourself with --load"
_HEAD = re.compile(r"\.(classifier(\.out_proj)?|score)\.weight$")
# Tensors that a body has no use for: the usual heads of pretraining, and BERT's pooler.
_SPARE = re.compile(r"(^|\.)(cls|lm_head|pooler)\.|position_ids$")
# The class that an adapter was attached to decides the names of its weights.
_CLASS_OF_TASK = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
}
_REFUSED_KINDS = {
    "CrossEncoder": "it is a cross-encoder, which scores pairs and gives no embeddings",
    "MultiVectorEncoder": "it gives a vector for each token, and phasescope judges one a text",
}


def find_file(source: Source, *names: str) -> Path | None:
    """The first of these files that a folder, or a model on the hub, has."""
    if isinstance(source, Path) or Path(source).is_dir():
        return next((Path(source, name) for name in names if Path(source, name).is_file()), None)
    hub = import_extra("huggingface_hub", extra="huggingface")
    for name in names:
        try:
            return Path(hub.hf_hub_download(source, name))
        except hub.errors.EntryNotFoundError:
            continue
        except Exception as error:  # The client passes on the errors of its own HTTP library.
            raise InputError(
                f"there is no folder {source}, and the Hugging Face hub gave no model of that name"
            ) from error
    return None


def read_json(source: Source, name: str) -> Any:
    """One of a model's files of settings, or {} if it has no such file."""
    file = find_file(source, name)
    return json.loads(file.read_bytes()) if file else {}


def revision_of(name: str) -> str:
    """The commit of a model on the hub, or nothing if there is no such model."""
    with suppress(InputError):  # Loading it will say what is wrong.
        if marker := find_file(name, *MODEL_MARKERS):
            return marker.parent.name
    return ""


def on_disk(source: Source) -> Path:
    """Where a model lies. One from the hub must have been loaded, which fills the hub's cache."""
    if isinstance(source, Path) or Path(source).is_dir():
        return Path(source)
    if marker := find_file(source, *MODEL_MARKERS):
        return marker.parent
    raise InputError(f"{source} has no config.json; download it, and give its file of weights")


def base_of(source: Source) -> str | None:
    """The model that an adapter is made for."""
    return read_json(source, "adapter_config.json").get("base_model_name_or_path")


def is_tower(class_name: str) -> bool:
    """Whether it is part of a larger model. `AutoModel` would build the whole, or another part."""
    return bool(
        re.fullmatch(r"\w+(Encoder(Model)?|(Text|Vision)Model(WithProjection)?)", class_name)
    )


def class_of(source: Source) -> str:
    """The name of the class in `transformers` that loads all of the model that embeds."""
    if adapter := read_json(source, "adapter_config.json"):
        own = (adapter.get("auto_mapping") or {}).get("base_model_class")
        if not (base := adapter.get("base_model_name_or_path")):
            raise InputError("its adapter_config.json does not name a base_model_name_or_path")
        return own or _CLASS_OF_TASK.get(adapter.get("task_type")) or class_of(base)
    saved = _saved_class(source)
    return saved if is_tower(saved) and hasattr(_transformers(), saved) else "AutoModel"


def load_transformer(source: Source, class_name: str, *, may_drop: bool = False) -> Any:
    """A Hugging Face model, or an adapter on its base.

    `may_drop` allows it to lose the layers that a class of the user's own had added.
    """
    marks = {"sbert_ce_default_activation_function", "sentence_transformers"}
    if _saved_class(source).endswith("Classification") and marks & set(
        read_json(source, "config.json")
    ):
        raise InputError(_REFUSED_KINDS["CrossEncoder"])
    with _quiet():
        if base := base_of(source):
            return _with_adapter(source, base)
        model, unused = _whole(source, class_name)
    saved, lost = _saved_class(source), sorted(name for name in unused if not _SPARE.search(name))
    if lost and saved and not hasattr(_transformers(), saved) and not may_drop:
        raise InputError(
            f"it was saved from a class of your own, {saved}, whose {lost[0]} would be left out; "
            "build it with --load, or embed its body alone with --pooling"
        )
    return model


def check_kind(source: Source) -> str | None:
    """Refuse a model of sentence-transformers that cannot be embedded. Return its kind."""
    kind = read_json(source, "config_sentence_transformers.json").get("model_type")
    if kind in _REFUSED_KINDS:
        raise InputError(_REFUSED_KINDS[kind])
    modules = read_json(source, "modules.json")
    # Before its version 6, the library trusted any class that a local folder named.
    if not all(module["type"].startswith("sentence_transformers.") for module in modules):
        raise InputError(_OWN_CODE)
    return kind


def load_sentence_transformer(source: Source) -> Any:
    """A model of sentence-transformers, dense or sparse, as it was saved."""
    library = import_extra("sentence_transformers", extra="huggingface")
    is_sparse = check_kind(source) == "SparseEncoder"
    load = library.SparseEncoder if is_sparse else library.SentenceTransformer
    with _strictly():
        model = load(str(source), device="cpu", trust_remote_code=False)
    _check_adapter_within(model, source)
    return model


def load_first_module(
    source: Source, kind: type, settings: Mapping[str, Any], place: Source
) -> Any:
    """Any Hugging Face model as a sentence transformer's first module, with `place`'s tokenizer."""
    _check_no_code(source)
    with _strictly():
        elsewhere = {} if place == source else {"tokenizer_name_or_path": str(place)}
        module = kind(str(source), **settings, **elsewhere)
    _check_adapter_within(module, source)
    return module


def load_preprocessor(place: Source, *, images: bool) -> Any:
    """The image processor or the tokenizer."""
    kind = _transformers().AutoImageProcessor if images else _transformers().AutoTokenizer
    with _quiet():
        return kind.from_pretrained(place, trust_remote_code=False)


def _whole(source: Source, class_name: str, **settings: Any) -> tuple[Any, Iterable[str]]:
    """The model, and the names of the file's tensors that it has no place for."""
    _check_no_code(source)
    width = read_json(source, "config.json").get("projection_dim")
    if width and class_name.endswith("WithProjection"):  # A whole CLIP does not tell its towers.
        settings["projection_dim"] = width
    model, report = getattr(_transformers(), class_name).from_pretrained(
        source, trust_remote_code=False, weights_only=True, output_loading_info=True, **settings
    )
    # Embeddings come from the body, so a head may be missing, and so may a decoder beside it.
    has_head = model.base_model is not model and not is_tower(class_name)
    body = f"{model.base_model_prefix}." if has_head else ""
    spare = (f"{body}decoder.",) if model.config.is_encoder_decoder else ()
    missing = (name for name in report["missing_keys"] if not name.startswith(spare))
    _check_none_missing(model, (name for name in missing if name.startswith(body)))
    return model, report["unexpected_keys"]


def _with_adapter(source: Source, base: str) -> Any:
    peft = import_extra("peft", extra="huggingface")
    tensors = peft.load_peft_weights(str(source), device="cpu")
    # Only the shapes that were saved tell how many classes there were, and how many tokens.
    heads = [len(value) for name, value in tensors.items() if _HEAD.search(name)]
    model, _ = _whole(base, class_of(source), **({"num_labels": heads[-1]} if heads else {}))
    if model.main_input_name == "input_ids" and not hasattr(model, "get_image_features"):
        table = model.get_input_embeddings()
        path = next(name for name, module in model.named_modules() if module is table)
        saved = (tensors.get(f"base_model.model.{path}{x}.weight") for x in ("", ".base_layer"))
        if (rows := next((len(one) for one in saved if one is not None), None)) is not None:
            model.resize_token_embeddings(rows, mean_resizing=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(model, str(source), torch_device="cpu")
    _check_adapter(adapted, tensors)
    return adapted


def _check_adapter_within(model: Any, source: Source) -> None:
    if base := base_of(source):
        with _quiet():
            _whole(base, class_of(base))  # Only as a check: the library tells of the adapter alone.
        tensors = import_extra("peft", extra="huggingface").load_peft_weights(str(source), "cpu")
        _check_adapter(next(m for m in model.modules() if "peft_config" in vars(m)), tensors)


def _check_adapter(model: Any, stored: Iterable[str]) -> None:
    """Compare the file with what the adapter would save, since older PEFT does not even warn."""
    peft = import_extra("peft", extra="huggingface")
    wanted = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    held = {name.removeprefix("base_model.model.") for name in stored}
    _check_none_missing(
        model, (n for n in wanted if n.removeprefix("base_model.model.") not in held)
    )


def _check_none_missing(model: Any, missing: Iterable[str]) -> None:
    unused_pooler = ("pooler.", f"{model.base_model_prefix}.pooler.")
    if needed := sorted(name for name in missing if not name.startswith(unused_pooler)):
        raise InputError(
            f"it lacks {len(needed):,} of the model's tensors, such as {needed[0]}; if it was "
            "saved from a model of your own, name a function that builds that with --load"
        )


def _check_no_code(source: Source) -> None:
    if "AutoModel" in read_json(source, "config.json").get("auto_map", {}):
        raise InputError(_OWN_CODE)


@contextmanager
def _strictly() -> Iterator[None]:
    """Check each Hugging Face model that sentence-transformers loads.

    That library does not pass on what was missing, and only it knows which class it will load
    from which subfolder. So its calls are listened to.
    """
    owner = _transformers().PreTrainedModel
    load = vars(owner)["from_pretrained"].__func__

    def checked(cls: type, source: Any, *arguments: Any, **options: Any) -> Any:
        if Path(source).is_dir():
            _check_no_code(Path(source, options.get("subfolder") or ""))
        model, report = load(cls, source, *arguments, **options, output_loading_info=True)
        _check_none_missing(model, report["missing_keys"])
        return model

    with _quiet(), patch.object(owner, "from_pretrained", classmethod(checked)):
        yield


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep the libraries' progress bars and tables, one set for each checkpoint, off the screen."""
    bars = import_extra("transformers.utils.logging", extra="huggingface")
    with ExitStack() as undo:
        for logger in map(logging.getLogger, ("transformers", "sentence_transformers")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        if bars.is_progress_bar_enabled():
            undo.callback(bars.enable_progress_bar)
            bars.disable_progress_bar()
        yield


def _saved_class(source: Source) -> str:
    return (read_json(source, "config.json").get("architectures") or [""])[0]


def _transformers() -> Any:
    return import_extra("transformers", extra="huggingface")
