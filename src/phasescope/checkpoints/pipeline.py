"""The pipeline of a series: all that lies between an example and its embedding, but the weights.

Two checkpoints differ by their training only if all else is the same. But a trainer may save the
weights without their pooling, and a base may have other prompts or another limit on length. So one
model declares the pipeline, and the weights of every other are put through it.
"""

import json
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from torch import nn

from phasescope.checkpoints import pretrained
from phasescope.checkpoints.pretrained import find_file, read_json
from phasescope.checkpoints.series import Source
from phasescope.core.atomic import write_atomically
from phasescope.core.checkpoint import MODEL_MARKERS
from phasescope.core.errors import InputError
from phasescope.integrations.conventions import most_tokens

_SETTINGS = "config_sentence_transformers.json"
_PREPROCESSING = re.compile(
    r"tokenizer[._]|vocab\.|merges\.|s\w*piece\.|(special|added)_tokens|chat_template|(pre)?processor_"
)
_UNREADABLE = (InputError, OSError, ValueError, LookupError, TypeError)  # Loading will say why.


class Pipeline:
    """How the Hugging Face models of one series are loaded.

    Args:
        sources: The run's checkpoints in order, without its base.
        base: The model that training started from, if the user named it.
        may_drop: Whether layers after the body may be left out, as the user has chosen a pooling.
    """

    def __init__(self, sources: Sequence[Source], base: Source | None, may_drop: bool) -> None:
        self._newest_first, self._base, self._may_drop = list(reversed(sources)), base, may_drop

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What the pipeline is, as JSON values. Embeddings made with others cannot be compared."""
        settings = {"class": self._class_name, "modules": self._modules}
        with suppress(*_UNREADABLE):
            if not self._modules:
                settings["length"] = _length_in(self._place(self._leader, pretrained.VOCABULARIES))
        return settings

    @cached_property
    def declarer(self) -> Source | None:
        """The sentence transformer whose modules all go through, if there is one.

        A checkpoint knows best, and then the final model beside it. Without those, training is
        taken to have kept the modules that it began with.
        """
        others: list[Source | None] = [_folder_above(self._leader), self._base]
        with suppress(*_UNREADABLE):
            others.append(pretrained.base_of(self._leader))
        if own := next(filter(_modules_of, self._newest_first), None):
            return own
        other = next(filter(_modules_of, filter(None, others)), None) if self._is_bare else None
        return None if other and self._may_drop and _projects(other) else other

    def load(self, source: Source) -> Any:
        """The model with the weights of `source`."""
        if not find_file(source, *MODEL_MARKERS):
            if not Path(source).exists():
                raise InputError("there is no such folder, and the hub gave no model of that name")
            raise InputError(
                "it has no config.json, so the kind of model is unknown; name a function that "
                "builds it with --load"
            )
        if find_file(source, "modules.json"):
            pretrained.check_kind(source)
        if self.declarer is None:
            if find_file(source, "modules.json", _SETTINGS) and not _modules_of(source):
                raise InputError(
                    "it has lost its modules.json, or its modules' settings; copy them from the "
                    "model that training started from"
                )
            # A whole CLIP, as the base of one tower, is loaded as that tower.
            is_tower = pretrained.is_tower(self._class_name)
            class_name = self._class_name if is_tower else pretrained.class_of(source)
            return pretrained.load_transformer(source, class_name, may_drop=self._may_drop)
        is_alike = _modules_of(source) == self._modules
        model = _sentence_transformer(source) if is_alike else self._through_the_modules(source)
        for module in model.modules():
            if hasattr(module, "auto_model") and getattr(module, "max_seq_length", None):
                limit = most_tokens(module.auto_model) or module.max_seq_length
                module.max_seq_length = min(module.max_seq_length, limit)
        return model

    def preprocessor(self, source: Source, *, images: bool) -> Any:
        """The series' image processor, or the model's own tokenizer with the series' length."""
        if images:
            place = self._place(self._leader, pretrained.IMAGE_SETTINGS)
            return pretrained.load_preprocessor(place, images=True)
        place = self._place(source, pretrained.VOCABULARIES)
        tokenizer = pretrained.load_preprocessor(place, images=False)
        if "length" in self.settings:
            tokenizer.model_max_length = self.settings["length"] or tokenizer.model_max_length
        return tokenizer

    def complete(self, folder: Path, source: Source, *, with_modules: bool) -> None:
        """Add to a copy of `source` what the series lends it, so that it loads by itself."""
        lent: dict[str, Path] = {}
        for names in (pretrained.VOCABULARIES, pretrained.IMAGE_SETTINGS):
            with suppress(InputError):  # A model has only one of the two, or neither.
                if (place := self._place(source, names)) != source:
                    files = pretrained.on_disk(place).iterdir()
                    lent |= {
                        f.name: f for f in files if _PREPROCESSING.match(f.name) and f.is_file()
                    }
        if with_modules and self.declarer and not find_file(source, "modules.json"):
            home = pretrained.on_disk(self.declarer)
            body, *later = read_json(home, "modules.json")
            files = (file for module in later for file in (home / module["path"]).glob("*"))
            lent |= {file.relative_to(home).as_posix(): file for file in files if file.is_file()}
            settings = (*home.glob(_SETTINGS), *(home / body["path"]).glob("sentence_*config.json"))
            lent |= {file.name: file for file in settings}
            write_atomically(folder / "modules.json", json.dumps([body | {"path": ""}, *later]))
        for name, file in lent.items():
            write_atomically(folder / name, partial(shutil.copyfile, file))

    @cached_property
    def _leader(self) -> Source:
        """The newest checkpoint that says what it is. The very newest may be half written."""
        for source in self._newest_first:
            with suppress(*_UNREADABLE):
                if read_json(source, "config.json") or pretrained.base_of(source):
                    return source
        return self._newest_first[0]

    @cached_property
    def _class_name(self) -> str:
        with suppress(*_UNREADABLE):
            return pretrained.class_of(self._leader)
        return "AutoModel"

    @cached_property
    def _is_bare(self) -> bool:
        """Whether it is a plain body. A tower, or a head or prompt that was tuned, is none."""
        with suppress(*_UNREADABLE):
            if read_json(self._leader, "adapter_config.json").get("num_virtual_tokens"):
                return False
        name = self._class_name
        return not (pretrained.is_tower(name) or "For" in name or "Head" in name)

    @cached_property
    def _modules(self) -> Any:
        return self.declarer and _modules_of(self.declarer)

    def _through_the_modules(self, source: Source) -> Any:
        """The declarer's model, with the weights of `source` in place of its own."""
        model = self._declared_model()
        trained, length = _trained(model), model.max_seq_length
        settings = model[0].get_config_dict() if hasattr(model[0], "auto_model") else None
        base = pretrained.base_of(source)
        if base and Path(base).resolve() == Path(str(self.declarer)).resolve():
            trained = [0]  # An adapter leaves its base's later modules as they are.
        wanted = [type(model[index]) for index in trained]
        for index in trained:
            model[index] = nn.Identity()  # Only one model's weights are in memory at a time.
        if settings and trained == [0] and (base or find_file(source, "config.json")):
            place = self._place(source, (*pretrained.VOCABULARIES, *pretrained.IMAGE_SETTINGS))
            own = [pretrained.load_first_module(source, wanted[0], settings, place)]
        else:
            saved = _sentence_transformer(source) if find_file(source, "modules.json") else []
            own = [saved[index] for index in _trained(saved)]
        if list(map(type, own)) != wanted:
            fix = "leave it out" if source == self._base else "embed the bodies with --pooling"
            raise InputError(
                f"it lacks weights for the modules of {self.declarer} "
                f"({', '.join(kind.__name__ for kind in wanted)}), so the two cannot be compared; "
                f"save it with those modules, or {fix}"
            )
        for index, module in zip(trained, own, strict=True):
            model[index] = module
        if settings and length:
            model.max_seq_length = length
        return model

    def _declared_model(self) -> Any:
        """One checkpoint's damaged weights must not cost another its place."""
        assert self.declarer is not None
        for source in self._newest_first:
            if _modules_of(source) == self._modules:
                with suppress(Exception):  # Its own turn will say what is wrong.
                    return _sentence_transformer(source)
        return _sentence_transformer(self.declarer)

    def _place(self, source: Source, names: Sequence[str]) -> Source:
        """Where a model's tokenizer or processor lies. A trainer does not always save it."""
        above = _folder_above(source)
        places = filter(None, [source, above, self._base, pretrained.base_of(source)])
        if place := next((place for place in places if find_file(place, *names)), None):
            return place
        raise InputError(
            f"it has no {'tokenizer' if 'tokenizer.json' in names else 'image processor'}; save "
            "one beside the checkpoints, or give the model that training started from as --base"
        )


def _sentence_transformer(source: Source) -> Any:
    first = read_json(source, "modules.json")[0]
    if isinstance(source, Path) and first["type"].endswith("Transformer"):
        names = (*pretrained.VOCABULARIES, *pretrained.IMAGE_SETTINGS)
        if not find_file(source / first["path"], *names):
            raise InputError("it has lost its tokenizer's files; copy them from another checkpoint")
    return pretrained.load_sentence_transformer(source)


def _modules_of(source: Source) -> Any:
    """All that a sentence transformer declares, or None if it is none that can be used."""
    with suppress(*_UNREADABLE):
        if modules := read_json(source, "modules.json"):
            pretrained.check_kind(source)
            settings = read_json(source, _SETTINGS)
            settings.pop("__version__", None)
            files = [
                f"{m['path']}/config.json" if m["path"] else "sentence_bert_config.json"
                for m in modules
            ]
            parts = [read_json(source, file) for file in files]
            kinds = [module["type"].rpartition(".")[2] for module in modules]
            if all(part or kind != "Pooling" for kind, part in zip(kinds, parts, strict=True)):
                return [kinds, settings, parts, _length_in(source)]
    return None


def _projects(source: Source) -> bool:
    return any(module["type"].endswith(".Dense") for module in read_json(source, "modules.json"))


def _length_in(source: Source) -> int | None:
    return read_json(source, "tokenizer_config.json").get("model_max_length")


def _folder_above(source: Source) -> Path | None:
    return source.absolute().parent if isinstance(source, Path) else None


def _trained(modules: Any) -> list[int]:
    return [place for place, module in enumerate(modules) if module.state_dict()]
