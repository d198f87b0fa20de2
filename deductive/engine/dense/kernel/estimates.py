"""Works out pruning's outside estimates: a prior for each label, times how well it fits at each of an item's two ends.

The fit at an end is a product of factors. Each factor looks at one word near that end, and sums the label's table
entries over the contexts that the word is linked to, such as its tags.

Fits are worked out for a *tile* of labels at once, when the first of them becomes a candidate. Vectors run along the
labels here, since a word has few contexts. The result is transposed, since pruning reads along the positions.
"""

from typing import Any

from deductive.engine.dense.kernel.memory import OutsideEstimates
from deductive.engine.dense.kernel.merit_lanes import rough_log, transpose
from deductive.engine.jit.arithmetic import PLAIN32
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.lanes import load, ones, spread, store, zeros
from deductive.engine.jit.scalars import prefetch

WIDTH = PLAIN32.width
TILE = 4 * WIDTH  # the labels in a tile
ENDS = 2  # the positions of an item on which its estimate may depend
FLOATS_IN_LINE = 16  # of the cache


@helper
def estimate_tile(m: OutsideEstimates, tile: int) -> None:
    """Fills `estimates` with the log fits of a tile's labels, at each end and place."""
    tables, starts, ids, weights = m.estimate_tables, m.link_starts, m.link_contexts, m.link_weights
    block, places, zero = m.estimate_block, m.estimate_places, zeros(m.estimates, 4)
    m.estimate_ready[tile] = 1
    for end in range(ENDS):
        for place in range(places):
            keep_rolled()
            store(block, place * TILE, ones(zero))
        for factor in range(m.end_factors[end], m.end_factors[end + 1]):
            size = m.context_count * TILE
            table = (tile * m.end_factors[ENDS] + factor) * size
            words, origin, link = m.context_words, m.factor_words[factor], m.factor_link[factor]
            # The tables are too large to stay cached, and are read in no order that hardware foresees.
            prefetch_range(tables, table + size, size)
            for place in range(places):
                keep_rolled()
                context, last = starts[link + words[origin + place]], starts[link + words[origin + place] + 1]
                total = spread(weights[context], zero) * load(tables, table + ids[context] * TILE, zero)
                while context + 1 < last:
                    keep_rolled()
                    context += 1
                    total += spread(weights[context], zero) * load(tables, table + ids[context] * TILE, zero)
                store(block, place * TILE, load(block, place * TILE, zero) * total)
        for first in range(0, places, WIDTH):
            for place in range(first * TILE, (first + WIDTH) * TILE, TILE):
                keep_rolled()
                store(block, place, rough_log(load(block, place, zero)))
            for label in range(0, TILE, WIDTH):
                keep_rolled()
                target = ((tile * TILE + label) * ENDS + end) * places + first
                transpose(block, first * TILE + label, TILE, m.estimates, target, ENDS * places)


@inline
def prefetch_range(buffer: Any, start: int, count: int) -> None:
    """Asks the processor to fetch `count` float32 numbers from `start` on into its cache."""
    for at in range(start, start + count, FLOATS_IN_LINE):
        keep_rolled()
        prefetch(buffer, at)
