"""Train an image encoder in your own Lightning module, with phasescope's loss and callback.

    python examples/lightning_supcon.py runs/digits

The images are scikit-learn's handwritten digits. Needs phasescope's `lightning` extra.
"""

import argparse
from pathlib import Path

import lightning
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import phasescope as ps


class Encoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.criterion = ps.losses.SupCon(temperature=0.2)
        self.network = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * 4 * 4, 3),
        )

    def forward(self, images):
        return nn.functional.normalize(self.network(images))

    def training_step(self, batch):
        images, labels = batch
        return self.criterion(self(images), labels)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-3)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--epochs", type=int, default=60)
options = parser.parse_args()

lightning.seed_everything(0)
digits = load_digits()
images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
images, probe, labels, probe_labels = train_test_split(images, torch.tensor(digits.target))

callback = ps.integrations.LightningCallback(options.out / "run", probe, probe_labels, every=10)
trainer = lightning.Trainer(
    max_epochs=options.epochs, callbacks=[callback], default_root_dir=options.out, devices=1
)
trainer.fit(Encoder(), DataLoader(TensorDataset(images, labels), 128, shuffle=True, drop_last=True))

result = ps.analyze(options.out / "run")
result.save_report(options.out / "report.html")
print(result)
