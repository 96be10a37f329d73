"""One file for each family, variance function and correlation structure."""

import lazy_loader

# The root package hands out this module as a public name.
__getattr__ = lazy_loader.attach(__name__, ["errors"])[0]
