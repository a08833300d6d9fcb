"""A notebook as a list of statements, from which one answer and its needs can be cut out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gentools_classroom.grading.statements import Statement, statements_in

NEVER_RUN = {"Training", "progress_bar", "loss_bar"}  # marking never trains
MOST_NEEDED = 400  # statements
Places = tuple[int, ...]


class Program:
    def __init__(self, cells: Iterable[str], counts: Sequence[int] = ()) -> None:
        """`counts` says when each cell was last run, or 0 if it never was."""
        numbered = [(n, each) for n, cell in enumerate(cells) for each in statements_in(cell)]
        self.cell_of = [number for number, _ in numbered]
        self.statements = [statement for _, statement in numbered]
        self._counts = [counts[number] if counts else 0 for number in self.cell_of]
        self.changes = _changes_by(self.statements)
        self._binders: dict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(self.statements):
            for name in statement.binds:
                self._binders[name].append(place)

    def __contains__(self, name: str) -> bool:
        """Whether it defines or checks this name, if only as a blank."""
        mentions = (self.statements[place] for place in self._binders.get(name, []))
        return any(name in each.defines or each.kind == "broken" for each in mentions) or (
            name in self._binders and bool(self._checks(name))
        )

    def versions(self, name: str) -> list[int]:
        """The places where `name` gets a value, leaving out blank and broken copies."""
        places = self._binders.get(name, [])
        return [p for p in places if self.statements[p].kind not in ("blank", "broken")]

    def unusable(self, name: str) -> Statement | None:
        """The last broken copy of `name`, or else the last blank one."""
        copies = [self.statements[place] for place in reversed(self._binders.get(name, []))]
        return next((x for kind in ("broken", "blank") for x in copies if x.kind == kind), None)

    def readings(self, name: str) -> list[Places]:
        """The ways to take the answer, each with all that it needs, in an order that can be run.

        It is taken as it stood where it was checked, on the page and in the order that the cells
        were run. Unchecked, it is taken where it was written, and at the notebook's end.
        """
        page, versions, checks = (
            range(len(self.statements)),
            self.versions(name),
            self._checks(name),
        )
        last = versions[-1]
        after = [place for place in checks if place >= last]
        written = [place for place in versions if name in self.statements[place].defines]
        if after:
            moments = [(last, after[0]), (last, after[-1])]
        else:  # the name may since have been reused for something else
            moments = [(each, self._end_of_cell(each)) for each in (*written[-1:], last)]
        if not any(self._counts[place] for place in after):
            moments += [(moments[0][0], page[-1])]
        found = [_Cut(self, page, name, *moment).places for moment in moments]

        run = sorted(page, key=self._counts.__getitem__)
        latest = max(checks, key=run.index, default=None)
        if latest is not None:
            seen = [place for place in run[: run.index(latest) + 1] if place in versions]
            found += [_Cut(self, run, name, place, latest).places for place in seen[-1:]]
        return list({tuple(self.statements[p].code for p in each): each for each in found}.values())

    def candidates(self, name: str) -> list[int]:
        """The places that may give `name` its value. A blank counts only if nothing else does."""
        return [*(self.versions(name) or self._binders.get(name, [])), *self._binders.get("*", [])]

    def _checks(self, name: str) -> list[int]:
        return [place for place, each in enumerate(self.statements) if name in each.checks]

    def _end_of_cell(self, place: int) -> int:
        return max(p for p, cell in enumerate(self.cell_of) if cell == self.cell_of[place])


class _Cut:
    """What the `answer` at one place needs, if it is called at another. Time runs along `order`."""

    def __init__(
        self, program: Program, order: Sequence[int], name: str, answer: int, called: int
    ) -> None:
        self._program, self._name = program, name
        self._time = {place: time for time, place in enumerate(order)}
        self._seen: set[tuple[int, int]] = set()
        self._due: dict[int, int] = {}  # by when each statement has to have run
        now = self._time[called] + 1
        for place in order[: self._time[answer]]:
            if program.statements[place].code.startswith("from __future__"):
                self._take(place, now, now)
        for place in (
            *self._providers(name, self._time[answer] + 1),
            *self._changes(name, self._time[answer], now),
        ):
            self._take(place, now, now)
        self.places = tuple(sorted(self._due, key=self._due.__getitem__))

    def _take(self, place: int, due: int, called: int) -> None:
        if (place, called) in self._seen or len(self._seen) > MOST_NEEDED:
            return
        self._seen.add((place, called))
        statement, time = self._program.statements[place], self._time[place]
        due = min(due, time)
        for name in sorted(statement.reads):
            for provider in self._providers(name, time):
                self._take(provider, due, time)  # its functions may be called here
                self._take(provider, due, called)  # or kept for later
        for name in sorted(statement.defers - {self._name}):
            for provider in self._providers(name, called):
                self._take(provider, called, called)
        self._due[place] = min(due, self._due.pop(place, due))

    def _providers(self, name: str, now: int) -> list[int]:
        """What gives `name` the value that it has at this time."""
        statements = self._program.statements
        places = sorted(self._program.candidates(name), key=self._time.__getitem__)
        found, asked = [], now
        for place in reversed([each for each in places if self._time[each] < now]):
            found.append(place)
            if statements[place].certain:
                break
        if not any(name in statements[place].binds for place in found):
            # Cells may have been moved since they ran.
            later = [place for place in places if self._time[place] > now - 1]
            found += [place for place in later if name in statements[place].binds][:1] or later
            now = len(self._time)
        if not found:  # a function may have set it, with `global`
            return self._changes(name, -1, asked)
        if statements[found[-1]].kind == "import":
            return found
        return found + self._changes(name, self._time[found[-1]], now)

    def _changes(self, name: str, since: int, now: int) -> list[int]:
        between = (place for place, time in self._time.items() if since < time < now)
        return [place for place in between if name in self._program.changes[place]]


def _changes_by(statements: Sequence[Statement]) -> list[set[str]]:
    """The names of the objects that each may change, by itself or through a function."""
    definitions: dict[str, list[Statement]] = defaultdict(list)
    aliases: dict[str, set[str]] = defaultdict(set)
    for each in statements:
        for name in each.defines:
            definitions[name].append(each)
        for name in each.effects.same:
            aliases[name] |= each.effects.same

    def changes(statement: Statement) -> set[str]:
        names, called, waiting = set(statement.effects.now), set(), [*statement.reads]
        while waiting:
            if (name := waiting.pop()) not in called and name not in statement.checks:
                called.add(name)
                for function in definitions.get(name, []):
                    waiting += function.defers
                    names |= function.effects.when_called
                    names |= statement.effects.passes if function.effects.on_arguments else set()
        return names.union(*(aliases.get(name, ()) for name in names))

    return [changes(each) for each in statements]
