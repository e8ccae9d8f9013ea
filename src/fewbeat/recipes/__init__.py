"""How each shipped model is made: `fewbeat rebuild NAME -o DIR`."""

from fewbeat.core.errors import require

require("torch", extra="train")
