"""What every folder uses: errors, checks on input, printing, compiling and writing files."""

from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.base.inputs import Array, Seed, listing
