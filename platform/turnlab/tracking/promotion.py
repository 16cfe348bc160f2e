"""Moves the alias `champion`, and records each promotion, refusal and rollback on its version."""

from collections.abc import Callable
from datetime import UTC, datetime

from mlflow.entities.model_registry import ModelVersion

from turnlab.errors import UserError
from turnlab.tracking.contest import FORCE, ContestCorpus, OtherTask, hold_contest
from turnlab.tracking.listing import CHAMPION, LAST_PROMOTED, REJECTION
from turnlab.tracking.model_address import open_model
from turnlab.tracking.provenance import user_name
from turnlab.tracking.registry import check_name, find_version, versions_of
from turnlab.tracking.store import Store

_HISTORY = "\n\n**Promotions**\n\n"
_LONGEST_DESCRIPTION = 5000
_FORMER = "promotion.former_champions"
"""On a registered model: the numbers of the versions that lost the alias, oldest first."""


def promote(
    store: Store,
    name: str,
    version: int | None,
    *,
    on: ContestCorpus | None,
    force: bool,
    reason: str | None,
    trust_code: bool,
    report: Callable[[str], None],
    asr: bool = False,
) -> tuple[str, bool]:
    """Make a version the champion if it wins the contest, by default the newest.

    Returns its number, and whether the alias moved. `report` is told how the contest went.
    """
    champion, former = _standing(store, name)
    candidate = find_version(store, name, "latest" if version is None else str(version), None)
    number = str(candidate.version)
    if champion == number:
        return number, False
    rival = champion or next(reversed(former), None)
    if force:
        grounds = "Forced, without a contest."
    elif rival is None and _FORMER not in store.client.get_registered_model(name).tags:
        grounds = "There was no champion to compare it with."
    elif rival in (None, number):
        report(grounds := "The champion was deleted, and no earlier one is left to compare with.")
    else:
        if champion is None:
            report(
                f"The champion was deleted. Version {rival}, which it replaced, is compared "
                "instead."
            )
        defender = find_version(store, name, rival, None)
        try:
            contest = hold_contest(store, candidate, defender, on, trust_code, asr)
        except OtherTask as error:
            _reject(store, candidate, "refused", f"{reason or ''} {error}.")
            raise
        report(grounds := f"Version {number} has {contest}")
        if objection := contest.objection:
            if contest.is_judged:
                verdict = f"Against version {rival}, it {objection}"
                _reject(store, candidate, "refused", f"{reason or ''} {grounds} {verdict}")
            raise UserError(f"version {number} {objection} {FORCE}")
        grounds += f" It beat version {rival}."
    former += [champion] if champion else []
    _move(store, candidate, champion, former, f"{reason or ''} {grounds}", trust_code)
    return number, True


def roll_back(store: Store, name: str, reason: str | None, trust_code: bool) -> str:
    """Give the alias back to the latest former champion that still exists. Returns its number."""
    champion, former = _standing(store, name)
    if not former:
        raise UserError(f"'{name}' has no earlier champion to go back to")
    earlier = find_version(store, name, former[-1], None)
    grounds = f"Rolled back from {f'version {champion}' if champion else 'a deleted version'}."
    _move(store, earlier, champion, former[:-1], f"{reason or ''} {grounds}", trust_code)
    if champion:
        why = f"{reason or ''} Version {former[-1]} became the champion again."
        _reject(store, find_version(store, name, champion, None), "rolled back", why)
    return former[-1]


def _standing(store: Store, name: str) -> tuple[str | None, list[str]]:
    """Return the numbers of the champion, and of the former champions that still exist."""
    check_name(name)
    store.require()
    store.require_writable()
    find_version(store, name, "latest", None)
    registered = store.client.get_registered_model(name)
    existing = {str(version.version) for version in versions_of(store, name)}
    former = [number for number in registered.tags.get(_FORMER, "").split() if number in existing]
    champion = str(registered.aliases.get(CHAMPION))
    return champion if champion in existing else None, former


def _move(
    store: Store,
    version: ModelVersion,
    champion: str | None,
    former: list[str],
    why: str,
    trust_code: bool,
) -> None:
    client, name, number = store.client, version.name, str(version.version)
    open_model(f"models:/{name}/{number}", store, trust_code)  # Not even force takes a broken one.
    if _standing(store, name)[0] != champion:
        raise UserError(f"the champion of '{name}' changed meanwhile. Try again.")
    client.set_registered_model_alias(name, CHAMPION, number)
    client.set_registered_model_tag(name, _FORMER, " ".join(former[-500:]))
    client.set_registered_model_tag(name, LAST_PROMOTED, number)
    for key in [key for key in version.tags if key.startswith(REJECTION)]:
        client.delete_model_version_tag(name, number, key)
    _record(store, version, "promotion.", why)


def _reject(store: Store, version: ModelVersion, kind: str, why: str) -> None:
    _record(store, version, REJECTION, why, f"{kind.capitalize()}. ")
    store.client.set_model_version_tag(version.name, str(version.version), f"{REJECTION}kind", kind)


def _record(store: Store, version: ModelVersion, prefix: str, why: str, heading: str = "") -> None:
    """Write who decided, when and why to the version's tags, and add it to its description."""
    name, number = version.name, str(version.version)
    why, by = why.strip()[:2000], user_name()
    at = datetime.now(UTC).isoformat(timespec="seconds")
    for key, value in {"by": by, "at": at, "why": why}.items():
        store.client.set_model_version_tag(name, number, prefix + key, value)
    store.client.update_model_version(
        name, number, _with_entry(version, f"{at}, {by}: {heading}{why}")
    )


def _with_entry(version: ModelVersion, entry: str) -> str:
    """Add an entry to the history in a description. Where room is short, the oldest go."""
    about, _, history = (version.description or "").partition(_HISTORY)
    about = about[: _LONGEST_DESCRIPTION - len(_HISTORY) - len(entry)] + _HISTORY
    return about + f"{history}\n\n{entry}".lstrip()[len(about) - _LONGEST_DESCRIPTION :]
