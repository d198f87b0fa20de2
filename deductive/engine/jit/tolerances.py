"""How close two scores must be to count as equal. All back ends use these, so that they break ties alike."""

# Scores that are closer than this, relatively, differ only by the order in which their terms were added.
TIE = 1e-13
# Hyperedges whose scores are closer than this, relatively, count as tied. A chart's rounding stays well below it.
NEAR_TIE = 1e-12
# An item stays in a beam if its merit misses the beam's threshold by no more than this, relatively.
BEAM_ROUNDING = 5e-7
