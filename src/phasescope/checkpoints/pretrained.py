"""Loading sentence-transformers and Hugging Face models, PEFT adapters among them.

No code that comes with a model is run. These libraries fill in what a checkpoint lacks with random
weights or an empty vocabulary, and at most warn. Here that is an error.
"""

import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from phasescope.checkpoints.series import Source
from phasescope.core.checkpoint import MODEL_MARKERS
from phasescope.core.errors import InputError, import_extra

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "tokenizer.model", "spiece.model",
                 "sentencepiece.bpe.model")  # fmt: skip
_IMAGE_SETTINGS = ("preprocessor_config.json", "processor_config.json")
_HEAD = re.compile(r"\.(classifier(\.out_proj)?|score)\.weight$")
_OWN_CODE = "it needs code of its own, which scan never runs; load it yourself with --load"
# The class that an adapter was attached to decides the names of its weights.
_CLASS_OF_TASK = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
}


def find_file(source: Source, *names: str) -> Path | None:
    """The first of these files that a folder, or a model on the hub, has."""
    if Path(source).is_dir():
        return next((Path(source, name) for name in names if Path(source, name).is_file()), None)
    hub = import_extra("huggingface_hub", extra="huggingface")
    for name in names:
        try:
            return Path(hub.hf_hub_download(str(source), name))
        except hub.errors.EntryNotFoundError:
            continue
        except Exception as error:  # The client passes on the errors of its own HTTP library.
            raise InputError(
                f"there is no folder {source}, and the Hugging Face hub gave no model of that name"
            ) from error
    return None


def revision_of(name: str) -> str:
    """The commit of a model on the hub, or nothing if there is no such model."""
    with suppress(InputError):  # Loading it will say what is wrong.
        if marker := find_file(name, *MODEL_MARKERS):
            return marker.parent.name
    return ""


def load_model(source: Source) -> Any:
    """A sentence transformer if it was saved as one, and otherwise a Hugging Face model."""
    with _quiet():
        if modules := find_file(source, "modules.json"):
            return _sentence_transformer(source, modules)
        if adapter := find_file(source, "adapter_config.json"):
            return _with_adapter(source, json.loads(adapter.read_bytes()))
        if find_file(source, "config.json"):
            return _transformer(source)
    raise InputError(
        "it has no config.json, so the kind of model is unknown; name a function that builds it "
        "with --load"
    )


def load_preprocessor(source: Source, base: Source | None, *, images: bool) -> Any:
    """The tokenizer or image processor. A trainer saves it only if it was given it."""
    transformers = import_extra("transformers", extra="huggingface")
    places = [source, source.parent if isinstance(source, Path) else None, base]
    if adapter := find_file(source, "adapter_config.json"):
        places.append(json.loads(adapter.read_bytes()).get("base_model_name_or_path"))
    for place in filter(None, places):
        if find_file(place, *(_IMAGE_SETTINGS if images else _VOCABULARIES)):
            kind = transformers.AutoImageProcessor if images else transformers.AutoTokenizer
            with _quiet():
                return kind.from_pretrained(place, trust_remote_code=False)
    raise InputError(
        f"it has no {'image processor' if images else 'tokenizer'}; save one beside the "
        "checkpoints, or give the model that training started from as --base"
    )


def _sentence_transformer(source: Source, modules: Path) -> Any:
    library = import_extra("sentence_transformers", extra="huggingface")
    listed = json.loads(modules.read_bytes())
    # Before its version 6, the library trusted any class that a local folder named.
    if not all(module["type"].startswith("sentence_transformers.") for module in listed):
        raise InputError(_OWN_CODE)
    folder = source / listed[0]["path"] if isinstance(source, Path) else None
    if folder and listed[0]["type"].endswith(".Transformer"):
        if not find_file(folder, *_VOCABULARIES, *_IMAGE_SETTINGS):
            raise InputError("it has lost its tokenizer's files; copy them from another checkpoint")
        if not find_file(folder, "adapter_config.json"):
            _transformer(folder)  # Only as a check: the library does not say what was missing.
    return library.SentenceTransformer(str(source), device="cpu", trust_remote_code=False)


def _transformer(source: Source, class_name: str = "AutoModel", **settings: Any) -> Any:
    transformers = import_extra("transformers", extra="huggingface")
    config = find_file(source, "config.json")
    if config and "AutoModel" in json.loads(config.read_bytes()).get("auto_map", {}):
        raise InputError(_OWN_CODE)
    model, report = getattr(transformers, class_name).from_pretrained(
        source, trust_remote_code=False, weights_only=True, output_loading_info=True, **settings
    )
    # Embeddings come from the body, so a head may be missing, and so may an unused decoder.
    body = "" if model.base_model is model else f"{model.base_model_prefix}."
    _check_whole(n for n in report["missing_keys"] if n.startswith(body) and "decoder." not in n)
    return model


def _with_adapter(source: Source, config: dict[str, Any]) -> Any:
    peft = import_extra("peft", extra="huggingface")
    if not (base := config.get("base_model_name_or_path")):
        raise InputError("its adapter_config.json does not name a base_model_name_or_path")
    class_name = (config.get("auto_mapping") or {}).get("base_model_class")
    class_name = class_name or _CLASS_OF_TASK.get(config.get("task_type", ""), "AutoModel")
    # A classifier's head is saved with the adapter, and only its shape tells how many classes.
    tensors = peft.load_peft_weights(str(source), device="cpu")
    heads = [len(value) for name, value in tensors.items() if _HEAD.search(name)]
    model = _transformer(base, class_name, **({"num_labels": heads[-1]} if heads else {}))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*missing adapter keys")
        return peft.PeftModel.from_pretrained(model, str(source), torch_device="cpu")


def _check_whole(missing: Iterable[str]) -> None:
    if needed := sorted(name for name in missing if "pooler." not in name):
        raise InputError(
            f"it lacks {len(needed):,} of the model's tensors, such as {needed[0]}; if it was "
            "saved from a model of your own, name a function that builds that with --load"
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep the library's progress bars and tables, one set for each checkpoint, off the screen."""
    logging = import_extra("transformers.utils.logging", extra="huggingface")
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
