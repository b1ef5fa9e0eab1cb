from .interfaces import Batch as Batch
from .interfaces import Method as Method
from .interfaces import Shard as Shard
from .interfaces import Task as Task
from .interfaces import generator as generator
from .launch import train as train
from .loop import TrainingStep as TrainingStep
from .trainer_files import load_encoder as load_encoder
