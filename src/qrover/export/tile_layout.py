"""The export layout of a tile-coding policy."""

import json

from qrover.encoders.features import parse_path
from qrover.encoders.tile_encoder import CELL_SHIFT, KEY_MASK, LEVEL_COUNT
from qrover.export.layout import ExportLayout
from qrover.export.packing import to_float_bits
from qrover.learning.tile_policy import TilePolicy


def build_tile_layout(policy: TilePolicy) -> ExportLayout:
    encoder = policy.encoder
    arrays = {
        "edges": to_float_bits(encoder.edges),
        "scales": encoder.scales,
        "offsets": encoder.offsets,
        "strides": encoder.strides,
        "base_keys": encoder.base_keys,
        "keys": policy.keys,
        "weights": policy.weights,
    }
    # The round trip converts subclasses of str, whose repr could be anything.
    paths, lengths = parse_path(
        json.loads(json.dumps([policy.reader.paths, policy.reader.lengths]))
    )
    constants = {
        "paths": paths,
        "lengths": lengths,
        "level_count": LEVEL_COUNT,
        "cell_shift": CELL_SHIFT,
        "key_mask": KEY_MASK,
        "tiling_count": len(encoder.scales),
        "key_count": len(policy.keys),
        "fallback": policy.fallback_column,
        "has_floats": True,
        "has_masks": True,
        "selects_with_mask": True,
    }
    return ExportLayout("tiles", arrays, {}, constants)
