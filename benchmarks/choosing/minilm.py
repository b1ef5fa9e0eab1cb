"""Tuning the top layer of all-MiniLM-L6-v2. The frozen layers below it are run only once."""

import torch
from sentence_transformers import SentenceTransformer
from torch import nn

NAME = "sentence-transformers/all-MiniLM-L6-v2"
FROZEN_LAYERS = 5


@torch.no_grad()
def lower_activations(texts):
    """N×tokens×384 outputs of the frozen layers, with zeros where a text has ended."""
    whole = SentenceTransformer(NAME, device="cpu").eval()
    bert = whole[0].auto_model
    bert.encoder.layer = bert.encoder.layer[:FROZEN_LAYERS]
    tokens = whole.tokenizer(texts, padding=True, return_tensors="pt")
    lengths = tokens.attention_mask.sum(dim=1)
    states = torch.zeros(*tokens.input_ids.shape, bert.config.hidden_size)
    for length in lengths.unique():
        rows = lengths == length
        states[rows, :length] = bert(tokens.input_ids[rows, :length]).last_hidden_state
    return states


class TopLayer(nn.Module):
    """From `lower_activations` to sentence embeddings. `save` writes the whole tuned model."""

    def __init__(self):
        super().__init__()
        whole = SentenceTransformer(NAME, device="cpu")
        self.layer = whole[0].auto_model.encoder.layer[FROZEN_LAYERS]
        self.save = whole.save

    def forward(self, states):
        # Texts of one length go together, so that no time is spent on padding.
        lengths = states.any(dim=2).sum(dim=1)
        embeddings = states.new_empty(len(states), states.shape[2])
        for length in lengths.unique():
            rows = lengths == length
            embeddings[rows] = self.layer(states[rows, :length]).mean(dim=1)
        return nn.functional.normalize(embeddings)
