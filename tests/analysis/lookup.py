"""A sentence-transformers model that embeds the text "7" as row 7 of a table."""

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from tokenizers import Tokenizer
from tokenizers.models import WordLevel


def lookup_model(table, similarity="cosine"):
    words = Tokenizer(WordLevel({str(row): row for row in range(len(table))}, unk_token="0"))
    module = StaticEmbedding(words, embedding_weights=torch.tensor(table, dtype=torch.float32))
    return SentenceTransformer(modules=[module], similarity_fn_name=similarity, device="cpu")
