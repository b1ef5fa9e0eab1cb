from .launch import train as train
from .loop import Progress as Progress
from .parts import Batch as Batch
from .parts import Method as Method
from .parts import Shard as Shard
from .parts import Task as Task
from .parts import generator as generator
from .stored import load_encoder as load_encoder
