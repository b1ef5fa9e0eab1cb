from .conventions import usual_embed as usual_embed
from .huggingface import TrainerCallback as TrainerCallback
from .lightning import LightningCallback as LightningCallback
