"""One file for each variance function and each correlation structure. `errors` names them."""

import lazy_loader

# The root package hands out this module as a public name.
__getattr__ = lazy_loader.attach(__name__, ["errors"])[0]
