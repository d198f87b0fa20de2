"""Saves the progress of training a latent model, so that it can be resumed."""

import io
import json
import os
import threading
import zipfile
from pathlib import Path

import numpy as np

from deductive._util.files import write_bytes
from deductive.errors import InputError
from deductive.models.latent.tables import SubsymbolCounts

VERSION = 1
_HEADER = "checkpoint"


class Checkpoint:
    """The progress of training, mirrored in an `.npz` archive without pickled objects if there is a path.

    A file whose fingerprint shows other trees or settings, or that has another version, is refused.

    Attributes:
        tables: the latest counts of each grammar, by name.
        scores: the first grammar's F1 after each cycle that was scored.
    """

    def __init__(self, path: str | os.PathLike[str] | None, fingerprint: str, unsplit: SubsymbolCounts) -> None:
        self._path = Path(path) if path else None
        self._identity = [VERSION, fingerprint]
        self._writing = threading.Lock()
        self.tables: dict[str, SubsymbolCounts] = {}
        self.scores: dict[int, float] = {}
        if self._path and self._path.exists():
            try:
                self._load(self._path, unsplit)
            except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile):
                raise InputError(f"{self._path}: no checkpoint, or a damaged one; move it away to start anew") from None

    def _load(self, path: Path, unsplit: SubsymbolCounts) -> None:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
            header = json.loads(arrays[_HEADER].item())
            if header["identity"] != self._identity:
                raise InputError(
                    f"{path}: it was kept for other trees or settings; repeat that command, or remove it to start anew"
                )
            self.scores = dict(header["scores"])
            for name in header["names"]:
                counts = [arrays[f"{name} {symbol}"] for symbol in range(len(unsplit.counts))]
                tables = self.tables[name] = SubsymbolCounts(
                    unsplit.rules, arrays[f"{name} lineage"], arrays[f"{name} rows"], counts
                )
                if not tables.is_sound:
                    raise ValueError

    def keep(self, name: str, tables: SubsymbolCounts) -> None:
        """Record a grammar's counts, and write the file anew. Several threads may call this."""
        with self._writing:
            self.tables[name] = tables
            if self._path:
                header = {"identity": self._identity, "names": [*self.tables], "scores": [*self.scores.items()]}
                arrays = {_HEADER: np.array(json.dumps(header))}
                for key, saved in self.tables.items():
                    arrays |= {f"{key} lineage": saved.lineage, f"{key} rows": saved.rows}
                    arrays |= {f"{key} {symbol}": counts for symbol, counts in enumerate(saved.counts)}
                np.savez(stream := io.BytesIO(), **arrays)  # type: ignore[arg-type]
                write_bytes(self._path, stream.getvalue())
