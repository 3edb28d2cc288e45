"""One encoder for each kind of column. A model file stores them as they are."""

from kentroid.preprocessing.encoders.base import Encoder
from kentroid.preprocessing.encoders.categorical import CategoricalEncoder
from kentroid.preprocessing.encoders.location import LocationEncoder
from kentroid.preprocessing.encoders.numeric import DateEncoder, NumericEncoder, OrdinalEncoder
from kentroid.preprocessing.encoders.vector import VectorEncoder

AnyEncoder = NumericEncoder | DateEncoder | OrdinalEncoder | CategoricalEncoder | LocationEncoder | VectorEncoder

__all__ = [
    "AnyEncoder",
    "CategoricalEncoder",
    "DateEncoder",
    "Encoder",
    "LocationEncoder",
    "NumericEncoder",
    "OrdinalEncoder",
    "VectorEncoder",
]
