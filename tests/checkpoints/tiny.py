"""Tiny random Hugging Face models, and probes for them."""

import numpy as np
import pandas as pd
import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijkl"]
# The two classes share no letter.
TEXTS = [
    " ".join(
        np.random.default_rng(row).choice(list("ghijkl" if row % 2 else "abcdef"), 2 + row % 5)
    )
    for row in range(40)
]
QUERIES, DOCUMENTS = list("abcd"), ["a e", "b f f", "c g"]
SIZES = {"intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def write_probes():
    pd.DataFrame({"text": TEXTS, "label": [0, 1] * 20}).to_csv("texts.csv", index=False)
    pairs = {"query": QUERIES, "document": [*DOCUMENTS, DOCUMENTS[-1]]}
    pd.DataFrame(pairs).to_csv("qd.csv", index=False)


def tokenizer(**settings):
    return transformers.BertTokenizer(vocab={w: n for n, w in enumerate(WORDS)}, **settings)


def bert(seed, kind=transformers.BertModel, width=8):
    torch.manual_seed(seed)
    return kind(transformers.BertConfig(vocab_size=len(WORDS), hidden_size=width, **SIZES)).eval()


def saved(model, folder, **settings):
    model.save_pretrained(folder)
    tokenizer(**settings).save_pretrained(folder)
    return model.eval()
