from .huggingface import TrainerCallback as TrainerCallback
from .lightning import LightningCallback as LightningCallback
from .pooling import usual_embed as usual_embed
