"""A formula and a frame in; a `Schema`, a `Design` and the reference grid out."""

from conjugate_lm.formula.columns import as_frame
from conjugate_lm.formula.contrasts import find_name
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.encoding import Encoding
from conjugate_lm.formula.grid import label
from conjugate_lm.formula.parsed import Product
from conjugate_lm.formula.response import chosen_scale, own_scale, transformed_name
from conjugate_lm.formula.schema import Rows
from conjugate_lm.formula.syntax import parse
from conjugate_lm.formula.weights import Weights
