"""CWRU, PU and JNU as TFDS builders that need no TensorFlow. A record is a whole recording."""

from psrmoe.data import cwru, jnu, pu
from psrmoe.data.prepared import builder_class

Cwru = builder_class(cwru.PUBLISHED)  # One config a load: `load0` to `load3`
Pu = builder_class(pu.PUBLISHED)  # One config a bearing, such as `K001`
Jnu = builder_class(jnu.PUBLISHED)
