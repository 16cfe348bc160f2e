"""Assigns calls to coders, with a random share that two of them code blind."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from turnlab.errors import UserError
from turnlab.labelling.coders import require_known
from turnlab.labelling.work import Json, Work

_LISTED = 500


def share_out(
    work: Work, coders: Sequence[str], percent_double: float, calls: int | None = None
) -> None:
    """Replace the assignments with a random sample of `calls` calls, or else with all.

    Each coder gets about as many turns, and each pair about as many double-coded calls. A call
    stays with those who have begun it, and is left out if someone else has finished it. The random
    order is fixed for a work, so assigning again can't trade calls on which coders disagree.
    """
    with work.transaction():
        require_known(work, *(coders := sorted(set(coders))))
        if len(coders) < 1 + (percent_double > 0):
            raise UserError("choose at least one coder, and at least two for double coding")
        turns = {number: size for number, (_, size) in work.dialogue_sizes().items() if size}
        for other in map(work.as_coder, set(work.coders()) - {*coders}):
            for call in other.progress_by_dialogue(other.labelled_dialogues()):
                if call["done"] >= call["turns"]:
                    turns.pop(call["id"], None)
        seed, earlier = work.setting("id"), work.assignments()
        order = sorted(turns, key=lambda number: random.Random(f"{seed} {number}").random())
        labelled = {coder: work.as_coder(coder).labelled_turns_by_dialogue() for coder in coders}
        seen = {coder: work.as_coder(coder).seen_dialogues() for coder in coders}
        # A few turns that a queue offered are no reason to tie a call to a coder.
        chosen = {
            number: [
                coder
                for coder in coders
                if labelled[coder].get(number, 0)
                >= (1 if coder in earlier.get(number, []) else turns[number] / 2)
            ]
            for number in order
        }
        begun = [number for number in order if chosen[number]]
        size = max(min(calls or len(order), len(order)), len(begun))
        sample = {*begun, *[number for number in order if not chosen[number]][: size - len(begun)]}
        chosen = {number: chosen[number] for number in order if number in sample}

        load, pairs = Counter[str](), Counter[tuple[str, ...]]()
        for number in begun:
            load.update(dict.fromkeys(chosen[number], turns[number]))
            pairs.update(combinations(chosen[number], 2))

        def give(number: int, team: Sequence[str]) -> None:
            load.update({coder: turns[number] for coder in team if coder not in chosen[number]})
            chosen[number] = list(team)

        wanted = max(int(size * percent_double / 100 + 0.5), int(size * percent_double > 0))
        missing = wanted - sum(len(team) > 1 for team in chosen.values())
        # Double-coded calls that are under way come first, so that they keep a second coder.
        for number in sorted(chosen, key=lambda number: len(earlier.get(number, [])) < 2):
            if missing <= 0:
                break
            able = [
                pair
                for pair in combinations(coders, 2)
                if {*chosen[number]} < {*pair} and all(number not in seen[coder] for coder in pair)
            ]
            if able:
                kept = [pair for pair in able if {*pair} <= {*earlier.get(number, [])}]
                pair = min(
                    kept if chosen[number] and kept else able,
                    key=lambda pair: (pairs[pair], load[pair[0]] + load[pair[1]]),
                )
                give(number, pair)
                pairs[pair] += 1
                missing -= 1
        if missing > 0:
            raise UserError(
                f"only {wanted - missing:,} of these {size:,} calls can still be coded blind by "
                "two coders, as drafts of the others have been shown. Choose a smaller share."
            )
        for number in sorted(chosen, key=lambda number: -turns[number]):
            if not chosen[number]:
                give(number, [min(coders, key=lambda coder: load[coder])])
        for number in earlier.keys() | chosen.keys():
            work.assign(number, chosen.get(number, []))
        for coder in coders:
            _open_own_call(work.as_coder(coder))


def assign_call(work: Work, name: str, coders: Sequence[str]) -> None:
    """Give the call of that name to these coders, and to no others."""
    with work.transaction():
        require_known(work, *coders)
        numbers = [n for n, (known, _) in work.dialogue_sizes().items() if known == name.strip()]
        if not numbers:
            raise UserError(f"there is no call named '{name}'")
        for number in numbers:  # Calls of different splits may share a name.
            work.assign(number, coders)
        for coder in coders:
            _open_own_call(work.as_coder(coder))


def clear(work: Work) -> None:
    """End all assignments. The labels stay."""
    with work.transaction():
        for number in work.assignments():
            work.assign(number, [])


def _open_own_call(work: Work) -> None:
    """Let the coder's page start on their first unfinished call, unless they are within one."""
    if not (count := work.count_assigned()):
        return
    calls = work.progress_by_dialogue(work.own_dialogues(0, count))
    waiting = [call for call in calls if call["done"] < call["turns"]] or calls
    focus = work.coder_state().focus
    if not any(call["id"] == focus and call["done"] for call in waiting):
        work.set_focus(waiting[0]["id"])


def overview(work: Work) -> Json:
    """Return how many calls are assigned, and how far each coder is with theirs."""
    with work.transaction(writes=False):
        assigned, names = work.assignments(), dict[int, str]()
        progress = []
        for coder in sorted({coder for team in assigned.values() for coder in team}):
            own = [number for number, team in assigned.items() if coder in team]
            calls = work.as_coder(coder).progress_by_dialogue(own)
            names |= {call["id"]: call["name"] for call in calls}
            progress.append(
                {
                    "name": coder,
                    "calls": len(calls),
                    "double_coded": sum(call["double_coded"] for call in calls),
                    "finished": sum(call["done"] >= call["turns"] for call in calls),
                    "turns": sum(call["turns"] for call in calls),
                    "turns_done": int(sum(call["done"] for call in calls)),
                }
            )
        return {
            "calls": len(work.dialogue_numbers()),
            "assigned": len(assigned),
            "double_coded": sum(len(team) > 1 for team in assigned.values()),
            "coders": progress,
            "listed": [
                {"name": names[number], "coders": sorted(assigned[number])}
                for number in sorted(assigned)[:_LISTED]
            ],
        }
