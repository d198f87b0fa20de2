"""Turns the pushes and pops that a search noted into the steps of a `Trace`."""

import numpy as np

from deductive.engine.agenda.finished import Finished
from deductive.engine.agenda.kernel.queue import EVENT_FIELDS, FIRST
from deductive.engine.agenda.reading import Records
from deductive.engine.backend.trace import AgendaEntry, Trace, TraceStep
from deductive.semirings import BOOLEAN

# A trace has room for this many events a step, on average. If the steps push more, it is cut short.
EVENTS_PER_STEP = 100


def trace_of(finished: Finished, most: int) -> Trace:
    """Returns the first `most` steps of a search that was run with room for events."""
    search, memory, model = finished.search, finished.search.memory, finished.search.model
    events = memory.array("events").reshape(-1, EVENT_FIELDS)[: memory.integer("event_count")]
    pops = np.flatnonzero(events[:, 0] < 0)
    if memory.integer("event_count") == memory.integer("event_capacity") and len(pops):
        # The events ran out of room, so the last step may be incomplete.
        most = min(most, len(pops) - 1)
    events = events[: pops[most]] if most < len(pops) else events
    records, recording = np.abs(events[:, 0]).astype(np.int64), memory.integer("recording")
    if recording:
        distinct, places = np.unique(records, return_inverse=True)
        was_kept = memory.array("first_edge")[distinct] != 0
        final = dict(zip(np.flatnonzero(was_kept).tolist(), finished.values(distinct[was_kept]), strict=True))
        values = [*map(final.get, places.tolist())]
    else:
        values = model.compiled.decode(events[:, 1].copy()) if model.compiled else events[:, 1].tolist()
        values = [True] * len(values) if model.semiring is BOOLEAN else values
    written = model.program.as_written
    dropped: dict[int, list[int]] = {}
    for record, time in zip(finished.dropped.records.tolist(), finished.dropped.times.tolist(), strict=True):
        dropped.setdefault(time, []).append(record)

    steps, seen = [TraceStep(None, [], [])], set()
    rows = zip(events.tolist(), Records(search, records).items(), values, strict=True)
    for time, ((signed, _, priority), item, value) in enumerate(rows, 1):
        value = model.semiring.one if item.relation in model.program.unweighted else value
        entry = AgendaEntry(
            written(item), value, None if recording or priority > FIRST / 2 else priority, signed in seen
        )
        if signed < 0:
            steps.append(TraceStep(entry, [], []))
        elif not (recording and entry.again):  # such a push only releases a survivor of pruning
            steps[-1].pushed.append(entry)
        if time in dropped:
            steps[-1].dropped.extend(map(written, Records(search, np.array(dropped[time])).items()))
        seen.add(signed)
    return Trace(model.semiring, steps, memory.integer("popped") + 1 - len(steps))
