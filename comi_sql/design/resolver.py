"""The resolver: it checks an analysis's arguments once, and answers for the keys that it gives out.

DuckDB copies a UDF's arguments for every row, so SQL passes short keys. A request's key is
study/arguments/cohort, where a digest stands for the arguments.
"""

import functools
import itertools
import json
import threading
import weakref
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xxhash

from ..errors import ComiError, DamagedStudyError, choices, listed, quoted
from ..study.snapshot import Snapshot
from .cohort import Cohort
from .parameters import ALL_COHORTS, ID_LISTS, checked
from .request import CohortRequest

# For the text of the calls' arguments, which is far more than that of all running queries.
_ROOM, _BYTES_PER_REQUEST = 256 << 20, 200

_numbers = itertools.count()
_studies: dict[str, "Study"] = {}


class Study:
    """One snapshot, as the UDFs see it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.key = str(next(_numbers))
        self.faults = {c: fault for c in snapshot.cohorts if (fault := snapshot.fault(c))}
        self._cohorts = {name: Cohort(snapshot, name) for name in snapshot.cohorts}
        self._argument_texts: OrderedDict[str, str] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()
        self.request = functools.lru_cache(256)(self._request)
        self.arguments = functools.lru_cache(64)(self._arguments)
        self._owners = functools.cache(self._count_owners)

    def ask(self, text: str) -> list[tuple[str, str]]:
        """Check the JSON of a call's arguments. Returns each cohort and its request key."""
        arguments_key = self._keep(text)
        cohorts = self.cohorts_of(self.arguments(arguments_key))
        return [(cohort, f"{self.key}/{arguments_key}/{cohort}") for cohort in cohorts]

    def with_arguments(
        self, arguments_key: str, changes: Mapping[str, Any], only: Iterable[str] = ()
    ) -> str:
        """The key of these arguments with some changed, and with `only` any that are listed."""
        given = json.loads(self._text(arguments_key)) | changes
        kept = {name: given[name] for name in only or given if name in given}
        return self._keep(json.dumps(kept))

    def cohorts_of(self, arguments: Mapping[str, Any]) -> list[str]:
        if names := arguments.get("cohort_names"):
            if names == [ALL_COHORTS]:
                return list(self._cohorts)
            is_too_few = len(set(names)) < 2 and "gene_name" not in arguments
            if is_too_few or not self._cohorts.keys() >= set(names):
                known = listed(self._cohorts, 40)
                raise ComiError(f"cohort_names must list two or more of {known}, not {names}.")
            return [name for name in self._cohorts if name in names]
        name = arguments.get("cohort_name", ALL_COHORTS)
        return list(self._cohorts) if name == ALL_COHORTS else [self._known(name)]

    def cohort(self, name: str | None) -> Cohort:
        if name in self.faults:
            raise DamagedStudyError(self.faults[name])
        return self._cohorts[self._known(name)]

    def refuse_shared(self, kind: str, ids: Iterable[str], advice: str) -> None:
        """Refuse a bare id that several cohorts have, unless it is a TCGA barcode.

        Cohorts often number their patients alike, so it could be anyone's.
        """
        owners = self._owners(kind)
        if shared := [each for each in ids if owners[each] > 1 and not each.startswith("TCGA-")]:
            raise ComiError(
                f"Several cohorts have a {kind} {min(shared)!r}. Say whose each is, {advice}."
            )

    def _known(self, name: str | None) -> str:
        if name not in self._cohorts:
            raise ComiError(
                f"There is no cohort {quoted(name)}. "
                f"The cohorts are: {choices(name, self._cohorts)}."
            )
        return name

    def _keep(self, text: str) -> str:
        arguments_key = xxhash.xxh3_128_hexdigest(text.encode())
        with self._lock:
            if arguments_key not in self._argument_texts:
                self._argument_texts[arguments_key] = text
                self._size += len(text) + _BYTES_PER_REQUEST
            self._argument_texts.move_to_end(arguments_key)
            while self._size > _ROOM and len(self._argument_texts) > 1:
                self._size -= len(self._argument_texts.popitem(last=False)[1]) + _BYTES_PER_REQUEST
        return arguments_key

    def _text(self, arguments_key: str) -> str:
        if (text := self._argument_texts.get(arguments_key)) is None:
            raise ComiError(
                f"The running analyses' arguments pass {_ROOM >> 20} MB. Ask for fewer at once."
            )
        return text

    def _arguments(self, arguments_key: str) -> dict[str, Any]:
        arguments = checked(json.loads(self._text(arguments_key)))
        for name, kind, everyone in ID_LISTS:
            if (ids := arguments.get(name, [everyone])) != [everyone]:
                self._check_ids(name, kind, ids)
        return arguments

    def _check_ids(self, name: str, kind: str, ids: list[str]) -> None:
        owners = self._owners(kind)
        if unknown := sorted(each for each in ids if each not in owners):
            raise ComiError(
                f"{name} has {len(unknown)} that the study lacks: {listed(unknown, 5)}. "
                f"The choices are in: SELECT {kind} FROM {kind}s."
            )
        whose = f"SELECT cohort || '/' || {kind} FROM {kind}s"
        self.refuse_shared(kind, ids, f"as in {name} := ARRAY({whose} WHERE ...)")

    def _count_owners(self, kind: str) -> Counter[str]:
        """How many cohorts have each patient or sample, as its id and as cohort/id."""
        whole = (cohort for name, cohort in self._cohorts.items() if name not in self.faults)
        pairs = ((cohort.name, each) for cohort in whole for each in set(cohort.samples[kind]))
        return Counter(name for cohort, each in pairs for name in (each, f"{cohort}/{each}"))

    def _request(self, arguments_key: str, cohort: str) -> CohortRequest:
        return CohortRequest(self, arguments_key, self.cohort(cohort))


class Hold:
    """While this lives, the study's keys are good and its snapshot stays on disk."""

    def __init__(self, snapshot: Snapshot | None) -> None:
        self.study = Study(snapshot or Snapshot(Path(), {}))
        _studies[self.study.key] = self.study
        weakref.finalize(self, _release, self.study.key)


def _release(key: str) -> None:
    _studies.pop(key).snapshot.lock = None


def find_study(key: str) -> Study:
    if key not in _studies:
        raise ComiError("This query is of a study that the connection no longer has. Ask again.")
    return _studies[key]


def find_damage() -> str | None:
    """Read all values of the open studies, for the message of the first file that is damaged."""
    try:
        for study in list(_studies.values()):
            for name in study.snapshot.cohorts:
                for assay in map(study.cohort(name).assay, study.snapshot.assays(name)):
                    for read in assay.values.row_group_readers(0, must_code=False):
                        stored = read()
                        assay.values.checked_block(stored.packed, stored.checksum)
    except ComiError as error:
        return str(error)
    return None


def find_request(key: str) -> CohortRequest:
    study, arguments_key, cohort = key.split("/", 2)
    return find_study(study).request(arguments_key, cohort)
